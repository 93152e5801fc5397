#include "cli/files/upload.h"

#include <filesystem>
#include <set>

#include "base/limits.h"
#include "base/units.h"
#include "base/words.h"
#include "cli/console.h"
#include "worker/transfer/pack.h"

namespace muster::cli {
namespace {

namespace fs = std::filesystem;
using transfer::Remote;
using transfer::Watch;

constexpr std::int64_t kWorthAnnouncing = 64 * kMiB;

// Every path in a plan has no links, and is relative to the root of the file system.
struct Plan {
  std::vector<transfer::Placement> placements;
  std::string home;
  // Links that were named, whose targets take their places even if their directory goes too.
  std::set<std::string> followed;
};

transfer::Root RootOf(const Fd& directory) { return {.fd = directory.get(), .prefix = "/"}; }

// As far as it exists.
fs::path Resolve(const fs::path& path) {
  std::error_code ignored;
  return fs::weakly_canonical(path, ignored);
}

// Where it is from here, or if it is outside, its last name.
fs::path PlaceOf(const fs::path& path, const fs::path& here) {
  fs::path whole = (here / path).lexically_normal();
  if (!whole.has_filename()) whole = whole.parent_path();
  // $PWD may reach this directory through a link.
  for (const fs::path& spelling : {whole, Resolve(whole.parent_path()) / whole.filename(),
                                   Resolve(whole) == here ? here : whole}) {
    const fs::path place = spelling.lexically_relative(here);
    if (!place.empty() && *place.begin() != "..") return place == "." ? fs::path() : place;
  }
  return whole.filename();
}

Result<Plan> MakePlan(const std::vector<std::string>& paths) {
  std::error_code error;
  const fs::path here = fs::current_path(error);
  if (error) return Fail(Code::kInvalid, "cannot find the current directory: {}", error.message());
  const fs::path home = Resolve(here / HomeDirectory());
  Plan plan{.home = home.relative_path()};
  for (const std::string& path : paths) {
    const fs::path real = fs::canonical(path, error);
    if (error) return Fail(Code::kInvalid, "cannot upload '{}': {}", path, error.message());
    // As from "$UNSET/".
    if (!real.has_relative_path()) {
      return Fail(Code::kInvalid, "cannot upload '{}', the whole file system; name a part", path);
    }
    if (real == home || real == home / "server.json") {
      return Fail(Code::kInvalid,
                  "cannot upload '{}': MUSTER_HOME holds the server's token; name other files, or "
                  "keep MUSTER_HOME elsewhere",
                  path);
    }
    const fs::path place = PlaceOf(path, here);
    plan.placements.push_back({.from = real.relative_path(), .to = place});
    if (Resolve(here / place) != real) continue;
    for (fs::path part = here / place; part != here && part.has_relative_path();
         part = part.parent_path()) {
      if (fs::is_symlink(part, error))
        plan.followed.insert((Resolve(part.parent_path()) / part.filename()).relative_path());
    }
  }
  return plan;
}

Result<transfer::PackedTree> Pack(const transfer::Root& root, const Plan& plan,
                                  std::int64_t capacity, const Watch& watch) {
  const auto leaves_out = [&](const std::string& path) {
    if (path == plan.home) Remark("not uploading {}, which is MUSTER_HOME", root.Show(path));
    return path == plan.home || plan.followed.contains(path);
  };
  MUSTER_ASSIGN(transfer::PackedTree tree,
                transfer::PackTree(root, plan.placements,
                                   {.allows_absolute_links = true,
                                    .leaves_out = leaves_out,
                                    .capacity = [&] { return capacity; }},
                                   watch));
  std::vector<std::string> special;
  special.reserve(tree.blobs.special.size());
  for (const std::string& path : tree.blobs.special) special.push_back(root.Show(path));
  if (!special.empty())
    Remark("not uploading sockets, FIFOs or devices: {}", FirstFew(std::move(special)));
  return tree;
}

std::int64_t SizeOf(const std::vector<transfer::Source>& sources) {
  std::int64_t bytes = 0;
  for (const transfer::Source& source : sources) bytes += source.id.size;
  return bytes;
}

}  // namespace

Result<Upload> Upload::Send(Courier& courier, const std::vector<std::string>& paths) {
  MUSTER_ASSIGN(const Plan plan, MakePlan(paths));
  // First, so that a wrong address or token shows before a long read.
  std::int64_t capacity = 0;
  MUSTER_TRY(courier.Run([&](Remote& remote, const Watch& watch) -> Result<> {
    MUSTER_ASSIGN(capacity, remote.Capacity(watch.stop));
    return {};
  }));
  courier.KnowServer();

  Upload upload;
  MUSTER_ASSIGN(upload.root_, OpenFile("/", O_PATH | O_DIRECTORY));
  courier.Begin("reading the files to upload");
  MUSTER_TRY(courier.Run([&](Remote&, const Watch& watch) -> Result<> {
    MUSTER_ASSIGN(transfer::PackedTree tree, Pack(RootOf(upload.root_), plan, capacity, watch));
    upload.tree_ = tree.root.ToString();
    upload.sources_ = std::move(tree.blobs.sources);
    return {};
  }));
  if (const std::int64_t bytes = SizeOf(upload.sources_); capacity > 0 && bytes > capacity) {
    return Fail(Code::kInvalid,
                "the files to upload have {} bytes, and the server keeps {}; upload less, or "
                "raise its --max-blobs",
                FormatBytes(bytes), FormatBytes(capacity));
  }
  MUSTER_TRY(upload.SendMissing(courier));
  return upload;
}

Result<> Upload::SendMissing(Courier& courier) const {
  return courier.Run([&](Remote& remote, const Watch& watch) -> Result<> {
    MUSTER_ASSIGN(const auto indexes, transfer::FindMissing(remote, sources_, watch));
    std::vector<transfer::Source> missing;
    missing.reserve(indexes.size());
    for (const std::size_t index : indexes) missing.push_back(sources_[index]);
    const std::int64_t bytes = SizeOf(missing);
    if (bytes >= kWorthAnnouncing) Remark("uploading {}", FormatBytes(bytes));
    courier.Begin("uploading", bytes);
    return transfer::Upload(remote, RootOf(root_), missing, watch);
  });
}

}  // namespace muster::cli
