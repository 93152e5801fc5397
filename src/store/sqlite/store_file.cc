#include "store/sqlite/store_file.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/disk_space.h"
#include "store/sqlite/schema.h"

namespace muster::store::sqlite {
namespace {

constexpr std::size_t kIdleReaders = 8;
// Every submission asks, and no disk loses its reserve so soon.
constexpr Duration kSpaceLasts = std::chrono::milliseconds(5);

bool IsMissingOrEmpty(const std::filesystem::path& file) {
  std::error_code error;
  return std::filesystem::file_size(file, error) == 0 ||
         error == std::errc::no_such_file_or_directory;
}

}  // namespace

Result<std::shared_ptr<StoreFile>> StoreFile::Open(const Options& options) {
  const std::uint64_t commits = options.salvaging ? 0 : ReadMarker(options.path).batch;
  // Before SQLite sees it, which deletes the log of an empty database.
  if (commits > 0 && IsMissingOrEmpty(options.path)) {
    return std::unexpected(LostDatabase(options.path, commits));
  }
  std::shared_ptr<StoreFile> file(new StoreFile(options));
  // SQLite gives its other files the mode of this one, which is private.
  MUSTER_TRY(OpenFile(options.path, O_RDWR | O_CREAT));
  MUSTER_ASSIGN(file->marker_file_, OpenFile(MarkerPath(options.path), O_RDWR | O_CREAT));
  MUSTER_TRY(file->Guard([&] { return file->Connect(commits); }));
  return file;
}

Result<> StoreFile::Connect(std::uint64_t commits_vouched_for) {
  Database& db = *(writer_ = std::make_unique<Database>(path()));
  const bool is_new = db.QueryInteger("SELECT count(*) FROM sqlite_schema") == 0;
  if (!is_new) {
    MUSTER_TRY(CheckFormat(db));
  }
  const std::uint64_t commits = is_new || options_.salvaging ? 0 : MarkerOf(db).batch;
  if (commits < commits_vouched_for) {
    return std::unexpected(LostCommits(path(), commits_vouched_for - commits));
  }
  if (is_new) {
    db.RunScript(fmt::format(
        "PRAGMA page_size = {}; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;"
        "BEGIN; PRAGMA application_id = {}; PRAGMA user_version = {}; {} COMMIT",
        kPageBytes, kApplicationId, kFormatVersion, kSchema));
  }
  db.RunScript(
      "PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF; PRAGMA cache_size = -16384;"
      "PRAGMA journal_size_limit = 16777216");
  db.FoldLogOnClose(true);
  return {};
}

Result<> StoreFile::CheckFormat(Database& db) const {
  if (db.QueryInteger("PRAGMA application_id") != kApplicationId) {
    return Fail(Code::kInvalid, "{} is not a Muster store; name another with --store",
                path().string());
  }
  if (const std::int64_t version = db.QueryInteger("PRAGMA user_version");
      version > kFormatVersion) {
    return Fail(Code::kConflict,
                "{} has format {}, and this release reads up to {}; use a newer Muster",
                path().string(), version, kFormatVersion);
  }
  return {};
}

Result<> StoreFile::CheckSpace() {
  const MonoTime now = MonoNow();
  if (now < has_space_until_.load()) return {};
  MUSTER_TRY(CheckDiskSpace(path()));
  has_space_until_ = now + kSpaceLasts;
  return {};
}

Result<> StoreFile::Use(Access access, const Work& work) {
  if (access == Access::kWrite || access == Access::kWriteAndMark) {
    const std::scoped_lock lock(writer_mutex_);
    return access == Access::kWrite ? Transact(work) : TransactAndMark(work);
  }
  if (access == Access::kReadOneRow) {
    // Each commit empties the readers' caches, so the writer is quicker if it happens to be free.
    if (const std::unique_lock lock(writer_mutex_, std::try_to_lock); lock)
      return Guard([&] { return work(*writer_); });
  }
  if (access != Access::kSnapshot) return UseReader(work);
  return Guard([&] {
    Database db(path());
    db.Run("BEGIN");
    return work(db);
  });
}

Result<> StoreFile::UseReader(const Work& work) {
  return Guard([&] {
    const auto give_back = [this](Database* db) { GiveBack(std::unique_ptr<Database>(db)); };
    const std::unique_ptr<Database, decltype(give_back)> db(Borrow().release(), give_back);
    return work(*db);
  });
}

Result<> StoreFile::Transact(const Work& work) {
  Result<> outcome = Guard([&]() -> Result<> {
    writer_->Run("BEGIN IMMEDIATE");
    MUSTER_TRY(work(*writer_));
    writer_->Run("COMMIT");
    return {};
  });
  if (!outcome) writer_->RollBack();
  return outcome;
}

Result<> StoreFile::TransactAndMark(const Work& work) {
  Marker marker;
  const auto work_and_count = [&](sql::Database& db) -> Result<> {
    MUSTER_TRY(work(db));
    marker = MarkerOf(db);
    return {};
  };
  MUSTER_TRY(Transact(work_and_count));
  // A marker that falls behind does no harm.
  std::ignore = WriteMarker(marker_file_, marker);
  return {};
}

Result<> StoreFile::Guard(const std::function<Result<>()>& body) {
  try {
    return body();
  } catch (const Failure& failure) {
    return std::unexpected(Explain(failure));
  }
}

Error StoreFile::Explain(const Failure& failure) {
  switch (failure.kind()) {
    case Failure::Kind::kFull: return DiskFull(path());
    case Failure::Kind::kDamagedRow: return DamagedRow(path(), failure.what());
    case Failure::Kind::kMissingRow: return {.code = Code::kNotFound, .message = failure.what()};
    case Failure::Kind::kDamagedPage:
      // Finding the place reads the whole file, so it is done once.
      std::call_once(damage_found_, [&] { damage_ = DamagedPage(path(), failure.what()); });
      return damage_;
    case Failure::Kind::kNullRefused: return Fenced();
    case Failure::Kind::kOther: break;
  }
  return {.code = Code::kUnavailable,
          .message = fmt::format("{}: {}", path().string(), failure.what())};
}

std::unique_ptr<Database> StoreFile::Borrow() {
  std::unique_lock lock(readers_mutex_);
  if (readers_.empty()) {
    lock.unlock();
    return std::make_unique<Database>(path());
  }
  std::unique_ptr<Database> db = std::move(readers_.back());
  readers_.pop_back();
  return db;
}

void StoreFile::GiveBack(std::unique_ptr<Database> db) {
  const std::scoped_lock lock(readers_mutex_);
  if (readers_.size() < kIdleReaders) readers_.push_back(std::move(db));
}

}  // namespace muster::store::sqlite
