#include "server/backup/backup.h"

#include <unistd.h>

#include <cstdio>
#include <limits>

#include <fmt/chrono.h>

#include "server/access/keyring.h"
#include "server/backup/files.h"
#include "server/home.h"
#include "store/postgres/postgres_store.h"
#include "store/sql/copying.h"

namespace muster::server {
namespace {

namespace fs = std::filesystem;

// A backup is laid out as a home is, with this file besides.
constexpr const char* kLabel = "backup.txt";
constexpr const char* kCacheIndex = "cache/index.db";
// The source of a backup went on giving out ids, which people may still ask after.
constexpr std::uint64_t kJobsSkippedByRestore = 1'000'000;

struct Source {
  Places places;
  std::unique_ptr<store::Catalog> catalog;
  std::unique_ptr<blobs::Contents> contents;
};

struct Target {
  std::unique_ptr<store::Catalog> catalog;
  blobs::Storage storage;
};

std::string NameOfStore(const Places& places) {
  return places.database.empty() ? "that PostgreSQL database" : places.database.string();
}

Result<Source> OpenSource(const Options& options) {
  Source source;
  MUSTER_ASSIGN(source.places, Places::Of(options));
  const Places& places = source.places;
  const auto absent =
      Fail(Code::kNotFound, "there is no store in {}; name the one that its server is given",
           NameOfStore(places));
  if (places.database.empty()) {
    MUSTER_ASSIGN(source.catalog,
                  store::postgres::OpenCatalog({.url = places.postgres_url, .is_only_read = true}));
  } else {
    if (!fs::exists(places.database)) return absent;
    MUSTER_ASSIGN(source.catalog, places.OpenCatalog({}));
  }
  if (!places.database.empty() && !places.blobs.contains("://") &&
      !fs::exists(fs::path(places.blobs) / kCacheIndex)) {
    return Fail(Code::kNotFound,
                "there are no blobs in {}; give the --blobs that its server is given (to migrate, "
                "as --from-blobs)",
                places.blobs);
  }
  MUSTER_ASSIGN(const bool is_used, store::sql::HasBeenUsed(source.catalog->pool()));
  if (!is_used) return absent;
  MUSTER_ASSIGN(source.contents, blobs::OpenContents({.place = places.blobs}, *source.catalog));
  return source;
}

Result<Target> OpenTarget(const Places& places) {
  Target target;
  if (!places.database.empty()) {
    MUSTER_TRY(MakeDirectories(places.database.parent_path()));
  }
  MUSTER_ASSIGN(target.catalog, places.OpenCatalog({}));
  MUSTER_ASSIGN(const bool is_used, store::sql::HasBeenUsed(target.catalog->pool()));
  if (is_used) {
    return Fail(
        Code::kAlreadyExists,
        "{} has been used, and is left as it is; name a new --store, or set another MUSTER_HOME",
        NameOfStore(places));
  }
  MUSTER_ASSIGN(target.storage,
                blobs::OpenStorage({.place = places.blobs,
                                    .home = places.home,
                                    .capacity = std::numeric_limits<std::int64_t>::max() / 2},
                                   *target.catalog));
  return target;
}

// A lone server's token is in no store, and those of its fleets follow from it.
Result<> CarryToken(const Source& from, store::Catalog& to) {
  if (from.places.database.empty() || !fs::exists(from.places.home / "server.json")) return {};
  MUSTER_ASSIGN(const Card card, from.places.ReadCard());
  return Keyring::Bequeath(to, card.token);
}

// With the store that names the logs in `index`.
Result<CopyReport> CopyFilesOf(store::Catalog& index, const Source& from, const Target& to) {
  MUSTER_ASSIGN(CopyReport report, CopyFiles(index.pool(), *from.contents, to.storage));
  // What lost attempts had printed. That of running ones would be sent again anyway.
  std::error_code ignored;
  fs::copy(fs::path(from.places.blobs) / "spool", to.storage.spools,
           fs::copy_options::recursive | fs::copy_options::overwrite_existing, ignored);
  return report;
}

// In the copy, where each has a row of its own.
Result<CopyReport> CountJobs(const Target& to, CopyReport report) {
  MUSTER_ASSIGN(report.jobs, to.catalog->pool().Read([](store::sql::Database& db) {
    return db.QueryInteger("SELECT count(*) FROM jobs WHERE phase BETWEEN 1 AND 3");
  }));
  return report;
}

// SQLite writes beside what it reads, and a backup may be read-only. So its databases are read
// through copies, among links to all else.
Result<> Overlay(const fs::path& backup, const fs::path& overlay) try {
  fs::remove_all(overlay);
  for (const char* level : {"", "blobs", "blobs/cache"}) {
    MUSTER_TRY(MakeDirectories(overlay / level));
    if (!fs::exists(backup / level)) continue;
    for (const fs::directory_entry& entry : fs::directory_iterator(backup / level)) {
      const fs::path name = entry.path().filename();
      const fs::path twin = overlay / level / name;
      if (entry.is_regular_file()) {
        fs::copy_file(entry, twin);
        fs::permissions(twin, fs::perms::owner_read | fs::perms::owner_write);
      } else if (name != "blobs" && name != "cache") {
        fs::create_directory_symlink(fs::absolute(entry), twin);
      }
    }
  }
  return {};
} catch (const fs::filesystem_error& error) {
  return Fail(Code::kInternal, "cannot read the backup: {}", error.what());
}

// The store goes last, since that is what makes the target used.
Result<CopyReport> RestoreThrough(const fs::path& overlay, const fs::path& backup,
                                  const Target& to) {
  MUSTER_TRY(Overlay(backup, overlay));
  if (!fs::exists(overlay / "blobs" / kCacheIndex))
    return Fail(Code::kDamaged, "{} has lost blobs/{}; use another backup", backup.string(),
                kCacheIndex);
  MUSTER_ASSIGN(const Source from, OpenSource({.home = overlay}));
  MUSTER_ASSIGN(const CopyReport report, CopyFilesOf(*from.catalog, from, to));
  MUSTER_TRY(store::sql::Copy(
      from.catalog->pool(), to.catalog->pool(),
      {.skipped_jobs = kJobsSkippedByRestore, .next_attempt = FirstAttemptOfNewStore()}));
  return CountJobs(to, report);
}

// The store goes first, and then the files that it names, which never change.
Result<CopyReport> CopyWhileServed(const Source& from, const fs::path& directory) {
  MUSTER_ASSIGN(const Places places, Places::Of({.home = directory}));
  MUSTER_ASSIGN(const Target to, OpenTarget(places));
  MUSTER_TRY(store::sql::Copy(from.catalog->pool(), to.catalog->pool(), {}));
  const std::string label =
      fmt::format("A backup of Muster as of {:%F %T} UTC, for `muster restore`.\n",
                  fmt::gmtime(std::time(nullptr)));
  MUSTER_TRY(CarryToken(from, *to.catalog));
  MUSTER_ASSIGN(const CopyReport report, CopyFilesOf(*to.catalog, from, to));
  MUSTER_TRY(ReplaceFile(directory / kLabel, label));
  return CountJobs(to, report);
}

}  // namespace

Result<CopyReport> BackUp(const Options& from, const fs::path& directory) {
  const fs::path whole = fs::absolute(directory / "").parent_path();
  if (fs::exists(whole))
    return Fail(Code::kAlreadyExists, "{} exists; name a new directory", directory.string());
  MUSTER_ASSIGN(const Source source, OpenSource(from));
  const fs::path partial = fmt::format("{}.partial-{}", whole.string(), ::getpid());
  Result<CopyReport> report = CopyWhileServed(source, partial);
  if (report && std::rename(partial.c_str(), whole.c_str()) != 0)
    report = FailErrno("create " + whole.string());
  if (!report) {
    std::error_code ignored;
    fs::remove_all(partial, ignored);
    return report;
  }
  MUSTER_TRY(SyncPath(whole.parent_path()));
  return report;
}

Result<CopyReport> Restore(const fs::path& directory, const Options& to) {
  if (!fs::exists(directory / kLabel)) {
    return Fail(Code::kNotFound,
                "{} is not a backup, or not a whole one: it has no {}; name a "
                "directory that `muster backup` made",
                directory.string(), kLabel);
  }
  MUSTER_ASSIGN(const Home home, Home::Claim(to));
  MUSTER_ASSIGN(const Target target, OpenTarget(home.places()));
  const fs::path overlay = home.places().home / "restoring";
  Result<CopyReport> report = RestoreThrough(overlay, directory, target);
  std::error_code ignored;
  fs::remove_all(overlay, ignored);
  return report;
}

Result<CopyReport> Migrate(const Options& from, const Options& to) {
  MUSTER_ASSIGN(const Home home, Home::Claim(from));
  const Places& old = home.places();
  MUSTER_ASSIGN(const Places fresh, Places::Of(to));
  if (old.database.empty())
    return Fail(Code::kInvalid,
                "it migrates from SQLite; to leave PostgreSQL, back up and restore");
  if (fresh.database == old.database || fresh.blobs == old.blobs) {
    return Fail(Code::kInvalid,
                "give another {} than the one that is in use; the old is left as it is",
                fresh.database == old.database ? "--store" : "--blobs");
  }
  MUSTER_ASSIGN(const Source source, OpenSource(from));
  MUSTER_ASSIGN(const Target target, OpenTarget(fresh));
  MUSTER_TRY(CarryToken(source, *source.catalog));
  MUSTER_ASSIGN(const CopyReport report, CopyFilesOf(*source.catalog, source, target));
  // First, so that no crash leaves two stores on which a server would start.
  MUSTER_TRY(ReplaceFile(old.MigrationNotice(),
                         "While this file exists, no server starts on the store beside it.\n"));
  const Result<> copied = store::sql::Copy(source.catalog->pool(), target.catalog->pool(), {});
  if (copied) return CountJobs(target, report);
  std::error_code ignored;
  if (!store::sql::HasBeenUsed(target.catalog->pool()).value_or(true))
    fs::remove(old.MigrationNotice(), ignored);
  return std::unexpected(copied.error());
}

}  // namespace muster::server
