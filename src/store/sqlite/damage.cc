#include "store/sqlite/damage.h"

#include <fcntl.h>

#include <array>
#include <bit>
#include <cstring>
#include <sstream>

#include "store/sqlite/schema.h"

namespace muster::store::sqlite {
namespace {

namespace fs = std::filesystem;

// The layout is in section 4 of https://www.sqlite.org/fileformat2.html.
constexpr std::size_t kLogHeaderBytes = 32;
constexpr std::size_t kFrameHeaderBytes = 24;
constexpr std::size_t kFrameBytes = kFrameHeaderBytes + kPageBytes;

std::uint32_t Word(std::string_view bytes, std::size_t offset, std::endian order) {
  std::uint32_t word = 0;
  std::memcpy(&word, bytes.data() + offset, sizeof word);
  return order == std::endian::native ? word : std::byteswap(word);
}

// Runs on from one frame to the next.
class LogChecksum {
 public:
  explicit LogChecksum(std::string_view header)
      : order_((header[3] & 1) != 0 ? std::endian::big : std::endian::little) {}

  void Add(std::string_view bytes) {
    for (std::size_t i = 0; i < bytes.size(); i += 8) {
      sums_[0] += Word(bytes, i, order_) + sums_[1];
      sums_[1] += Word(bytes, i + 4, order_) + sums_[0];
    }
  }
  [[nodiscard]] bool Matches(std::string_view stored) const {
    return sums_ ==
           std::array{Word(stored, 0, std::endian::big), Word(stored, 4, std::endian::big)};
  }

 private:
  std::endian order_;
  std::array<std::uint32_t, 2> sums_{};
};

// Where SQLite stops reading the log.
Result<std::uint64_t> EndOfValidFrames(const fs::path& log) {
  MUSTER_ASSIGN(const Fd file, OpenFile(log, O_RDONLY));
  MUSTER_ASSIGN(const std::string header, ReadAt(file, 0, kLogHeaderBytes));
  if (header.size() < kLogHeaderBytes) return 0;
  LogChecksum checksum(header);
  checksum.Add(header.substr(0, 24));
  if (header[0] == '\0' || !checksum.Matches(header.substr(24))) return 0;

  for (std::uint64_t offset = kLogHeaderBytes;; offset += kFrameBytes) {
    MUSTER_ASSIGN(const std::string bytes, ReadAt(file, offset, kFrameBytes));
    const std::string_view frame = bytes;
    if (frame.size() < kFrameBytes) return offset;
    checksum.Add(frame.substr(0, 8));
    checksum.Add(frame.substr(kFrameHeaderBytes));
    const bool salts_match = frame.substr(8, 8) == header.substr(16, 8);
    if (!salts_match || !checksum.Matches(frame.substr(16))) return offset;
  }
}

// The first page that SQLite's own check complains of. If even that cannot run, the schema is
// unreadable, and that begins on page 1.
std::int64_t FirstBadPage(const fs::path& database) {
  std::int64_t page = 0;
  try {
    Database db(database);
    Rows rows = db.Query("PRAGMA quick_check(1)");
    std::istringstream words(std::string(rows.Next() ? rows.Bytes(0) : ""));
    for (std::string word; page == 0 && words >> word;) {
      if (word == "page" || word == "Page") words >> page;
    }
  } catch (const Failure&) {
    return 1;
  }
  return std::max<std::int64_t>(page, 1);
}

Error Damage(const fs::path& database, std::string_view finding) {
  return {
      .code = Code::kDamaged,
      .message = fmt::format("{}. Nothing has been deleted. Restore a backup, or stop the server "
                             "and keep what can be read with: muster repair --store sqlite:{}",
                             finding, database.string())};
}

}  // namespace

fs::path MarkerPath(const fs::path& database) { return database.string() + "-last"; }
fs::path LogPath(const fs::path& database) { return database.string() + "-wal"; }

Marker MarkerOf(sql::Database& db) {
  Rows rows = db.Query(
      "SELECT (SELECT commits FROM catalog), sum(batch), sum(next_job - 1), max(next_attempt) "
      "FROM partitions");
  rows.Next();
  return {.batch = rows.As<std::uint64_t>(0) + rows.As<std::uint64_t>(1),
          .job_ids = rows.As<std::uint64_t>(2),
          .next_attempt = rows.As<AttemptId>(3)};
}

Marker ReadMarker(const fs::path& database) {
  std::istringstream text(ReadFile(MarkerPath(database)).value_or(""));
  std::uint64_t batch = 0;
  std::uint64_t job_ids = 0;
  std::uint64_t next_attempt = 0;
  if (!(text >> batch >> job_ids >> next_attempt)) return {};
  return {.batch = batch, .job_ids = job_ids, .next_attempt = AttemptId{next_attempt}};
}

Result<> WriteMarker(const Fd& file, const Marker& marker) {
  return WriteAt(file, 0,
                 fmt::format("{:20} {:20} {:20}\n", marker.batch, marker.job_ids,
                             Number(marker.next_attempt)));
}

Error LostCommits(const fs::path& database, std::uint64_t count) {
  const fs::path log = LogPath(database);
  return Damage(database, fmt::format("{} is damaged or missing from offset {}: the last {} "
                                      "acknowledged commits cannot be read",
                                      log.string(), EndOfValidFrames(log).value_or(0), count));
}

Error LostDatabase(const fs::path& database, std::uint64_t commits) {
  return {
      .code = Code::kDamaged,
      .message = fmt::format("{0} is missing or empty, although {1} says that it had {2} commits. "
                             "Restore a backup, or delete {1} to begin with an empty store",
                             database.string(), MarkerPath(database).string(), commits)};
}

Error DamagedPage(const fs::path& database, std::string_view detail) {
  return Damage(database, fmt::format("{} is damaged at offset {} ({})", database.string(),
                                      (FirstBadPage(database) - 1) * kPageBytes, detail));
}

Error DamagedRow(const fs::path& database, std::string_view detail) {
  return Damage(database, fmt::format("{} is damaged: {}", database.string(), detail));
}

}  // namespace muster::store::sqlite
