#include "worker/transfer/pack.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "base/limits.h"
#include "base/units.h"
#include "client/text.h"
#include "worker/transfer/scan.h"

namespace muster::transfer {
namespace {

std::string Quoted(const std::string& path) {
  return fmt::format("'{}'", path.empty() ? "." : Printable(path));
}

Result<> CheckSize(std::size_t bytes, const std::string& path) {
  if (bytes <= kMaxRecordBytes) return {};
  return Fail(Code::kConflict,
              "the list of the files in {} is longer than {} bytes; put them in an archive",
              Quoted(path), FormatBytes(kMaxRecordBytes));
}

Result<> CheckReach(const std::string& path, const Node& node) {
  const std::size_t depth =
      std::ranges::count(path, '/') + (node.kind == Node::Kind::kDirectory ? 1 : 0);
  if (path.size() <= kMaxPathBytes && depth <= kMaxTreeDepth) return {};
  return Fail(Code::kConflict, "{} is over {} bytes long or {} directories deep; shorten it",
              Quoted(path), kMaxPathBytes, kMaxTreeDepth);
}

// The Directories of one tree: each of them once, and after all that it holds.
struct Directories {
  bool with_times = false;
  std::vector<Source> sources;
  absl::flat_hash_set<BlobId> known;

  Result<BlobId> Add(const Node& node, const std::string& path) {
    re::Directory directory;
    for (const auto& [name, child] : node.children) {
      const std::string inner = JoinPath(path, name);
      MUSTER_TRY(CheckReach(inner, child));
      if (child.kind == Node::Kind::kFile) {
        re::FileNode& file = *directory.add_files();
        file.set_name(name);
        *file.mutable_digest() = blobs::ToWire(child.id);
        file.set_is_executable(child.is_executable);
        if (!with_times) continue;
        google::protobuf::Timestamp& time = *file.mutable_node_properties()->mutable_mtime();
        time.set_seconds(child.modified.tv_sec);
        time.set_nanos(static_cast<std::int32_t>(child.modified.tv_nsec));
      } else if (child.kind == Node::Kind::kLink) {
        re::SymlinkNode& link = *directory.add_symlinks();
        link.set_name(name);
        link.set_target(child.target);
      } else {
        MUSTER_ASSIGN(const BlobId id, Add(child, inner));
        re::DirectoryNode& entry = *directory.add_directories();
        entry.set_name(name);
        *entry.mutable_digest() = blobs::ToWire(id);
      }
    }
    MUSTER_TRY(CheckSize(directory.ByteSizeLong(), path));
    Source source = Source::Of(directory.SerializeAsString());
    BlobId id = source.id;
    if (known.insert(id).second) sources.push_back(std::move(source));
    return id;
  }
};

Result<> Merge(Node& into, Node node, const std::string& path) {
  if (into.kind != node.kind || into.id != node.id || into.target != node.target ||
      into.is_executable != node.is_executable) {
    return Fail(Code::kInvalid,
                "two different things would be at {}; leave one out, or name its directory",
                Quoted(path));
  }
  into.children.merge(node.children);
  // That leaves behind those whose names were taken.
  for (auto& [name, child] : node.children) {
    MUSTER_TRY(Merge(into.children.at(name), std::move(child), JoinPath(path, name)));
  }
  return {};
}

// A root that holds only this node, at this path.
Node Nest(Node node, std::string path) {
  while (!path.empty()) {
    auto [parent, name] = SplitPath(path);
    Node outer;
    outer.children.emplace(std::move(name), std::move(node));
    node = std::move(outer);
    path = std::move(parent);
  }
  return node;
}

using Links = google::protobuf::RepeatedPtrField<re::OutputSymlink>;

// Gathers outputs into a result.
struct Outputs {
  Scanner scanner;
  bool with_directories = false;
  re::ActionResult result;

  Result<> Add(const std::string& path, const Node& node, Links& links) {
    MUSTER_TRY(CheckReach(path, node));
    if (node.kind == Node::Kind::kDirectory) return AddDirectory(path, node);
    if (node.kind == Node::Kind::kLink) {
      re::OutputSymlink& link = *links.Add();
      link.set_path(path);
      link.set_target(node.target);
      return {};
    }
    re::OutputFile& file = *result.add_output_files();
    file.set_path(path);
    *file.mutable_digest() = blobs::ToWire(node.id);
    file.set_is_executable(node.is_executable);
    return {};
  }

  Result<> AddDirectory(const std::string& path, const Node& node) {
    Directories directories;
    MUSTER_ASSIGN(const BlobId root, directories.Add(node, path));
    re::Tree tree;
    for (Source& source : std::views::reverse(directories.sources)) {
      re::Directory& directory = tree.has_root() ? *tree.add_children() : *tree.mutable_root();
      MUSTER_CHECK(directory.ParseFromString(source.bytes));
      if (with_directories) scanner.Add(std::move(source));
    }
    MUSTER_TRY(CheckSize(tree.ByteSizeLong(), path));
    Source source = Source::Of(tree.SerializeAsString());
    re::OutputDirectory& output = *result.add_output_directories();
    output.set_path(path);
    *output.mutable_tree_digest() = blobs::ToWire(source.id);
    output.set_is_topologically_sorted(true);
    if (with_directories) *output.mutable_root_directory_digest() = blobs::ToWire(root);
    scanner.Add(std::move(source));
    return {};
  }

  // `wanted` is a file, a directory, or nothing for either. A link stands in for any.
  Result<> AddNamed(const re::Command& command, const auto& paths, std::optional<Node::Kind> wanted,
                    Links& links) {
    const auto undotted = [](std::string_view path) { return path == "." ? "" : path; };
    for (const std::string& path : std::set<std::string>(paths.begin(), paths.end())) {
      const std::string whole = JoinPath(undotted(command.working_directory()), undotted(path));
      MUSTER_ASSIGN(const std::optional<Node> node, scanner.Scan(whole));
      if (!node) continue;
      if (wanted && node->kind != *wanted && node->kind != Node::Kind::kLink) {
        return Fail(Code::kConflict, "the output {} is declared as a {}, and is not one",
                    Quoted(path), wanted == Node::Kind::kFile ? "file" : "directory");
      }
      MUSTER_TRY(Add(path, *node, links));
    }
    return {};
  }

  Result<PackedOutputs> Finish() {
    MUSTER_TRY(CheckSize(result.ByteSizeLong(), ""));
    return PackedOutputs{.result = std::move(result), .blobs = scanner.TakeBlobs()};
  }
};

}  // namespace

Result<PackedTree> PackTree(const Root& root, std::span<const Placement> placements,
                            const PackOptions& options, const Watch& watch) {
  Scanner scanner(root, options, watch);
  Node top;
  for (const Placement& placement : placements) {
    if (!placement.to.empty()) {
      MUSTER_TRY(blobs::CheckPath("the place", placement.to));
    }
    MUSTER_ASSIGN(std::optional<Node> node, scanner.Scan(placement.from));
    if (!node) continue;
    MUSTER_TRY(Merge(top, Nest(*std::move(node), placement.to), ""));
  }
  Directories directories{.with_times = true};
  MUSTER_ASSIGN(BlobId id, directories.Add(top, ""));
  for (Source& source : directories.sources) scanner.Add(std::move(source));
  return PackedTree{.root = std::move(id), .blobs = scanner.TakeBlobs()};
}

Result<PackedTree> PackNodes(std::vector<std::pair<std::string, Node>> nodes) {
  Node top;
  for (auto& [path, node] : nodes) {
    MUSTER_TRY(blobs::CheckPath("the file", path));
    MUSTER_TRY(CheckReach(path, node));
    MUSTER_TRY(Merge(top, Nest(std::move(node), path), ""));
  }
  Directories directories;
  MUSTER_ASSIGN(BlobId id, directories.Add(top, ""));
  return PackedTree{.root = std::move(id), .blobs = {.sources = std::move(directories.sources)}};
}

Result<PackedOutputs> PackOutputs(const Root& root, const re::Command& command,
                                  const PackOptions& options, const Watch& watch) {
  Outputs outputs{.scanner = {root, options, watch},
                  .with_directories = command.output_directory_format() != re::Command::TREE_ONLY};
  re::ActionResult& result = outputs.result;
  if (command.output_paths().empty()) {
    MUSTER_TRY(outputs.AddNamed(command, command.output_files(), Node::Kind::kFile,
                                *result.mutable_output_file_symlinks()));
    MUSTER_TRY(outputs.AddNamed(command, command.output_directories(), Node::Kind::kDirectory,
                                *result.mutable_output_directory_symlinks()));
  } else {
    MUSTER_TRY(outputs.AddNamed(command, command.output_paths(), std::nullopt,
                                *result.mutable_output_symlinks()));
  }
  return outputs.Finish();
}

Result<PackedOutputs> PackMatches(const Root& root, std::span<const std::string> globs,
                                  const PackOptions& options, const Watch& watch) {
  Outputs outputs{.scanner = {root, options, watch}};
  MUSTER_ASSIGN(const auto matches, outputs.scanner.Match(Globs(globs)));
  for (const auto& [path, node] : matches) {
    MUSTER_TRY(outputs.Add(path, node, *outputs.result.mutable_output_symlinks()));
  }
  return outputs.Finish();
}

}  // namespace muster::transfer
