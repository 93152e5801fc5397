#include "store/sqlite/repair.h"

#include <fcntl.h>

#include <cstdio>

#include "base/file.h"
#include "store/sqlite/schema.h"

namespace muster::store::sqlite {
namespace {

namespace fs = std::filesystem;

// The layout is in section 1.3 of https://www.sqlite.org/fileformat2.html.
constexpr std::size_t kHeaderBytes = 100;
constexpr std::size_t kPageCountOffset = 28;
constexpr std::size_t kPageCountBytes = 4;

// Empty if the query fails.
std::string Ask(const fs::path& path, const char* sql) {
  try {
    Database db(path);
    Rows rows = db.Query(sql);
    return std::string(rows.Next() ? rows.Bytes(0) : "");
  } catch (const Failure&) {
    return "";
  }
}

// All that reading needs of the header is the same in every store. So is the rest of the first
// page, the root of the schema, unless SQLite has changed how it lays that out.
Result<> MendFirstPage(const fs::path& copy, const fs::path& blank) {
  MUSTER_TRY(StoreFile::Open({.path = blank}));
  MUSTER_ASSIGN(std::string page, ReadFile(blank));
  // With a count of zero, SQLite goes by the size of the file.
  page.replace(kPageCountOffset, kPageCountBytes, kPageCountBytes, '\0');
  for (const std::size_t bytes : {kHeaderBytes, std::size_t{kPageBytes}}) {
    MUSTER_ASSIGN(const Fd file, OpenFile(copy, O_WRONLY));
    MUSTER_TRY(WriteAt(file, 0, page.substr(0, bytes)));
    if (!Ask(copy, "SELECT count(*) FROM sqlite_schema").empty()) break;
  }
  return {};
}

Result<> CopyWithLog(const fs::path& database, const fs::path& copy) {
  for (const fs::path& file : {database, LogPath(database)}) {
    std::error_code error;
    fs::copy_file(file, file == database ? copy : LogPath(copy), error);
    if (error && error != std::errc::no_such_file_or_directory) {
      return Fail(Code::kInternal, "cannot copy {}: {}", file.string(), error.message());
    }
  }
  return {};
}

Result<> Move(const fs::path& from, const fs::path& to) {
  if (std::rename(from.c_str(), to.c_str()) == 0 || errno == ENOENT) return {};
  return FailErrno("move " + from.string());
}

std::unexpected<Error> NothingReadable(const fs::path& database) {
  return Fail(Code::kDamaged,
              "no job, queue tree, deployment, fleet or token can be read from {0}, so nothing was "
              "changed. Restore a backup, or move {0} and {0}-* away to begin with an empty store",
              database.string());
}

// Works on copies, since merely opening and closing a database can change it.
Result<Salvage> Rebuild(const Options& options, const fs::path& scratch, const fs::path& rebuilt) {
  const Marker marker = ReadMarker(options.path);
  const fs::path trial = scratch / "trial";
  MUSTER_TRY(CopyWithLog(options.path, trial));
  const bool pages_are_sound = Ask(trial, "PRAGMA integrity_check(1)") == "ok";
  auto source = StoreFile::Open({.path = trial, .salvaging = true});
  // Only our marker can say that a file which looks like another program's is ours.
  if (!source && (source.error().code == Code::kConflict ||
                  (source.error().code == Code::kInvalid && marker.batch == 0))) {
    return std::unexpected(source.error());
  }
  const bool is_sound = source && pages_are_sound;
  if (!is_sound) {
    source = nullptr;
    std::error_code ignored;
    fs::remove(trial, ignored);
    const fs::path mended = scratch / "mended";
    MUSTER_TRY(CopyWithLog(options.path, mended));
    MUSTER_TRY(MendFirstPage(mended, scratch / "blank"));
    source = StoreFile::Open({.path = mended, .salvaging = true});
    if (!source) return NothingReadable(options.path);
  }
  MUSTER_ASSIGN(const auto target,
                StoreFile::Open({.path = rebuilt, .first_attempt = options.first_attempt}));
  MUSTER_ASSIGN(Salvage salvage, CopyReadable(*source, marker, target));
  salvage.was_damaged |= !is_sound;
  if (salvage.was_damaged && !salvage.kept_anything) return NothingReadable(options.path);
  return salvage;
}

}  // namespace

Result<Salvage> Repair(const Options& options, const fs::path& originals) {
  const fs::path scratch = options.path.string() + "-repair";
  const fs::path rebuilt = scratch / "rebuilt";
  std::error_code ignored;
  fs::remove_all(scratch, ignored);
  MUSTER_TRY(MakeDirectories(scratch));
  const Result<Salvage> salvage = Rebuild(options, scratch, rebuilt);
  if (salvage && salvage->was_damaged) {
    // The marker is replaced last, so that a server refuses to start on a swap that was cut short.
    MUSTER_TRY(MakeDirectories(originals));
    fs::copy_file(MarkerPath(options.path), originals / MarkerPath(options.path).filename(),
                  ignored);
    for (const fs::path& file :
         {options.path, LogPath(options.path), fs::path(options.path) += "-shm"}) {
      MUSTER_TRY(Move(file, originals / file.filename()));
    }
    MUSTER_TRY(Move(rebuilt, options.path));
    MUSTER_TRY(Move(MarkerPath(rebuilt), MarkerPath(options.path)));
    MUSTER_TRY(SyncPath(fs::absolute(options.path).parent_path()));
  }
  fs::remove_all(scratch, ignored);
  return salvage;
}

}  // namespace muster::store::sqlite
