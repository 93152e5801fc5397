#include "worker/staging/outputs.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "base/clock.h"
#include "base/limits.h"
#include "worker/staging/contents.h"
#include "worker/transfer/pack.h"

namespace muster::staging {
namespace {

constexpr std::size_t kMostKeptToName = 8;
// Anything smaller costs a later task only its share of one batch.
constexpr std::int64_t kLeastKeptBytes = 64 * kKiB;

// From the transfer code, kConflict too means that the files are at fault.
std::unexpected<Error> Blamed(Error error) {
  if (error.code == Code::kConflict) error.code = Code::kInvalid;
  return std::unexpected(std::move(error));
}

void Set(google::protobuf::Timestamp* stamp, WallTime time) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  stamp->set_seconds(seconds.time_since_epoch().count());
  stamp->set_nanos(static_cast<std::int32_t>(std::chrono::nanoseconds(time - seconds).count()));
}

void Describe(const Staged& staged, const Ending& ending, WallTime upload_began,
              re::ActionResult& result) {
  result.set_exit_code(ending.exit_code);
  re::ExecutedActionMetadata& times = *result.mutable_execution_metadata();
  times.set_worker(ending.worker);
  if (staged.action && staged.action->queued_unix_us() > 0)
    Set(times.mutable_queued_timestamp(), WallTime(Duration(staged.action->queued_unix_us())));
  const WallTime now = WallNow();
  Set(times.mutable_worker_start_timestamp(), staged.fetch_began);
  Set(times.mutable_input_fetch_start_timestamp(), staged.fetch_began);
  Set(times.mutable_input_fetch_completed_timestamp(), staged.fetch_ended);
  Set(times.mutable_execution_start_timestamp(), ending.began);
  Set(times.mutable_execution_completed_timestamp(), ending.ended);
  Set(times.mutable_output_upload_start_timestamp(), upload_began);
  Set(times.mutable_output_upload_completed_timestamp(), now);
  Set(times.mutable_worker_completed_timestamp(), now);
}

Result<transfer::PackedOutputs> Pack(transfer::Remote& remote, const transfer::Root& root,
                                     const client::Task& task, Effort& effort) {
  const Staged& staged = *StagedOf(task);
  std::optional<std::int64_t> known;
  const auto capacity = [&]() -> Result<std::int64_t> {
    if (known) return *known;
    MUSTER_TRY(effort.Persist(Effort::Direction::kUp, [&]() -> Result<> {
      MUSTER_ASSIGN(known, remote.Capacity(effort.watch().stop));
      return {};
    }));
    return known.value_or(0);
  };
  transfer::PackOptions options{.allows_absolute_links = !staged.action, .capacity = capacity};
  if (const auto& owner = staged.directory->site().owner()) options.maker = owner->user;
  if (staged.action) return transfer::PackOutputs(root, staged.command, options, effort.watch());
  const auto& fetch = task.kind->spec.command().fetch();
  const std::vector<std::string> globs(fetch.begin(), fetch.end());
  return transfer::PackMatches(root, globs, options, effort.watch());
}

// The copy is hashed before its first use, so whatever happens to the file meanwhile does no harm.
Result<> Keep(const transfer::Root& root, const transfer::Source& source, Site& site,
              const Effort& effort) {
  FileCache& cache = site.cache();
  if (cache.Find(source.id, true)) return {};
  MUSTER_ASSIGN(const Fd file, root.Open(source.path));
  struct stat status{};
  if (::fstat(file.get(), &status) != 0) return FailErrno("examine an output");
  // Bazel marks every input executable.
  const FileCache::CopyPtr copy = cache.Draft(source.id, true);
  // Under another account, a task that still runs could have it open for writing.
  if (site.owner() || status.st_nlink != 1) {
    MUSTER_ASSIGN(const Fd to, CreateFile(copy->folder, copy->name(), S_IRUSR));
    MUSTER_TRY(CopyBytes(file, source.id.size, to, effort));
  } else {
    const std::filesystem::path path = source.path;
    MUSTER_ASSIGN(const Fd parent, root.Enter(path.parent_path().native()));
    if (::renameat(parent.get(), path.filename().c_str(), copy->folder.get(),
                   copy->name().c_str()) != 0)
      return FailErrno("keep an output");
  }
  cache.Add(copy, FileCache::As::kFree);
  return {};
}

// One task's outputs may take up half of the cache.
std::vector<BlobId> KeepLargest(const transfer::Root& root, std::vector<transfer::Source> sources,
                                Site& site, const Effort& effort) {
  std::erase_if(sources, [](const transfer::Source& source) {
    return source.path.empty() || source.id.size < kLeastKeptBytes;
  });
  if (sources.empty()) return {};
  std::ranges::sort(sources, std::greater(),
                    [](const transfer::Source& source) { return source.id.size; });
  std::vector<BlobId> kept;
  std::int64_t room = site.cache().capacity() / 2;
  for (const transfer::Source& source : sources) {
    if (!effort.Step()) break;
    if (source.id.size > room || !Keep(root, source, site, effort)) continue;
    room -= source.id.size;
    if (kept.size() < kMostKeptToName) kept.push_back(source.id);
  }
  site.cache().Trim();
  return kept;
}

}  // namespace

Result<Shipped> ShipOutputs(transfer::Remote& remote, const client::Task& task,
                            const Ending& ending, Effort& effort) {
  const Staged& staged = *StagedOf(task);
  const WallTime began = WallNow();
  const transfer::Root root{.fd = staged.directory->fd().get()};
  Result<transfer::PackedOutputs> packed = Pack(remote, root, task, effort);
  if (!packed) return Blamed(std::move(packed).error());
  Shipped shipped;
  if (const auto& special = packed->blobs.special; !special.empty()) {
    const std::string what = root.Show(special.front()) + " is not a file, a directory or a link";
    if (staged.action) return Fail(Code::kInvalid, "the output " + what);
    shipped.remark = what + ", so it was not kept";
  }

  std::vector<transfer::Source>& sources = packed->blobs.sources;
  const auto upload = [&](std::span<const transfer::Source> some) {
    return effort.Persist(Effort::Direction::kUp,
                          [&] { return transfer::Upload(remote, root, some, effort.watch()); });
  };
  // The result tells when the upload ended, but is not worth a round trip after a tiny one.
  std::int64_t bytes = 0;
  for (const transfer::Source& source : sources) bytes += source.id.size;
  const std::size_t sent_first = bytes > transfer::kSmallBlobBytes ? sources.size() : 0;
  if (sent_first > 0) {
    if (Result<> sent = upload(sources); !sent) return Blamed(std::move(sent).error());
  }
  Describe(staged, ending, began, packed->result);
  shipped.result =
      sources.emplace_back(transfer::Source::Of(packed->result.SerializeAsString())).id;
  if (shipped.result.size > kMaxRecordBytes)
    return Fail(Code::kInvalid, "there are too many to list; name their directory instead");
  if (Result<> sent = upload(std::span(sources).subspan(sent_first)); !sent)
    return Blamed(std::move(sent).error());
  shipped.kept = KeepLargest(root, std::move(sources), staged.directory->site(), effort);
  return shipped;
}

}  // namespace muster::staging
