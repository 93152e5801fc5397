#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "base/file.h"
#include "base/ids.h"
#include "store/sqlite/database.h"

// Noticing damage, and saying where it is.
namespace muster::store::sqlite {

// SQLite reads its write-ahead log up to the first frame that does not check, and silently drops
// the rest. That is right for a torn tail, and wrong for damage in the middle. So the number of
// each batch is written to a file of its own once the batch is durable. That file needs no sync: it
// may fall behind the database, but can be ahead only if commits were lost.
struct Marker {
  std::uint64_t batch = 0;
  // So that a repair never gives an id out twice.
  std::uint64_t job_ids = 0;  // Given out, in all partitions together.
  AttemptId next_attempt{1};  // The highest of any partition.
};

std::filesystem::path MarkerPath(const std::filesystem::path& database);
std::filesystem::path LogPath(const std::filesystem::path& database);
// What the marker should say of this database.
Marker MarkerOf(sql::Database& db);
// An empty Marker if the file is missing or was never flushed.
Marker ReadMarker(const std::filesystem::path& database);
Result<> WriteMarker(const Fd& file, const Marker& marker);

// kDamaged errors that give the file, the offset and the cure.
Error LostCommits(const std::filesystem::path& database, std::uint64_t count);
Error LostDatabase(const std::filesystem::path& database, std::uint64_t commits);
Error DamagedPage(const std::filesystem::path& database, std::string_view detail);
Error DamagedRow(const std::filesystem::path& database, std::string_view detail);

}  // namespace muster::store::sqlite
