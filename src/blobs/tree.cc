#include "blobs/tree.h"

#include <climits>
#include <ranges>
#include <set>

#include <absl/strings/escaping.h>

#include "base/limits.h"

namespace muster::blobs {
namespace {

// A name may hold any byte, and a message must be text.
std::string Quoted(std::string_view name) {
  return "'" + absl::CHexEscape(std::string(name.substr(0, kMaxNameBytes))) + "'";
}

bool IsPart(std::string_view name) {
  return !name.empty() && name != "." && name != ".." && name.size() <= NAME_MAX &&
         !name.contains('/') && !name.contains('\0');
}

Result<> CheckNames(const auto& nodes, std::set<std::string_view>& taken) {
  for (std::string_view previous; const auto& node : nodes) {
    const std::string_view name = node.name();
    if (!IsPart(name)) {
      return Fail(Code::kInvalid,
                  "a directory holds the name {}; a name has 1 to {} bytes, no slash or NUL, and "
                  "is not . or ..",
                  Quoted(name), NAME_MAX);
    }
    if (!taken.insert(name).second)
      return Fail(Code::kInvalid, "a directory holds the name {} twice", Quoted(name));
    if (name < std::exchange(previous, name))
      return Fail(Code::kInvalid, "the name {} is out of order; sort names by bytes", Quoted(name));
  }
  return {};
}

}  // namespace

Result<BlobId> FromWire(const re::Digest& digest) {
  return BlobId::From(digest.hash(), digest.size_bytes());
}

re::Digest ToWire(const BlobId& id) {
  re::Digest digest;
  digest.set_hash(id.hash);
  digest.set_size_bytes(id.size);
  return digest;
}

Result<> CheckPath(std::string_view what, std::string_view path) {
  const auto is_part = [](const auto& part) { return IsPart({part.begin(), part.end()}); };
  if (!path.empty() && path.size() <= kMaxPathBytes &&
      std::ranges::all_of(std::views::split(path, '/'), is_part)) {
    return {};
  }
  return Fail(Code::kInvalid,
              "{} {} is not a path within the task's directory; it must be relative, of at most "
              "{} bytes, and have no part that is empty, . or ..",
              what, Quoted(path), kMaxPathBytes);
}

Result<> CheckDirectory(const re::Directory& directory) {
  std::set<std::string_view> taken;
  MUSTER_TRY(CheckNames(directory.files(), taken));
  MUSTER_TRY(CheckNames(directory.directories(), taken));
  MUSTER_TRY(CheckNames(directory.symlinks(), taken));
  for (const re::FileNode& file : directory.files()) {
    MUSTER_TRY(FromWire(file.digest()));
  }
  for (const re::DirectoryNode& child : directory.directories()) {
    MUSTER_TRY(FromWire(child.digest()));
  }
  for (const re::SymlinkNode& link : directory.symlinks()) {
    const std::string& target = link.target();
    if (target.empty() || target.size() > kMaxPathBytes || target.contains('\0')) {
      return Fail(Code::kInvalid, "the link {} needs a target of 1 to {} bytes, with no NUL",
                  Quoted(link.name()), kMaxPathBytes);
    }
  }
  return {};
}

Result<> CheckCommand(const re::Command& command) {
  if (command.arguments().empty() || command.arguments(0).empty())
    return Fail(Code::kInvalid, "the command names no program");
  for (const std::string& argument : command.arguments()) {
    if (argument.contains('\0'))
      return Fail(Code::kInvalid, "the argument {} has a NUL byte", Quoted(argument));
  }
  for (const re::Command::EnvironmentVariable& variable : command.environment_variables()) {
    const std::string& name = variable.name();
    if (name.empty() || name.contains('=') || (name + variable.value()).contains('\0')) {
      return Fail(Code::kInvalid, "the variable {} has no name, = in its name, or a NUL byte",
                  Quoted(name));
    }
  }
  const auto check = [](std::string_view what, std::string_view path) {
    // Both of these mean the directory itself.
    return path.empty() || path == "." ? Result<>() : CheckPath(what, path);
  };
  MUSTER_TRY(check("the working directory", command.working_directory()));
  for (const auto* paths :
       {&command.output_paths(), &command.output_files(), &command.output_directories()}) {
    for (const std::string& path : *paths) {
      MUSTER_TRY(check("the output", path));
    }
  }
  return {};
}

}  // namespace muster::blobs
