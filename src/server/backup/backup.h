#pragma once

#include <cstdint>
#include <filesystem>

#include "server/server.h"

// Copies of all that a server keeps. Of the Options they use `home`, `store` and `blobs`.
namespace muster::server {

struct CopyReport {
  std::int64_t jobs = 0;
  std::int64_t logs = 0;
  std::int64_t missing_logs = 0;  // The store names them, but they were not there.
  std::int64_t blobs = 0;
  std::int64_t bytes = 0;  // Of logs and blobs.
};

// Into a new directory, which appears whole or not at all. Servers may be running.
Result<CopyReport> BackUp(const Options& from, const std::filesystem::path& directory);
// These two need a store that no server has run on. A failure leaves it so.
Result<CopyReport> Restore(const std::filesystem::path& directory, const Options& to);
// From SQLite, whose server must be stopped, and which none will then start on.
Result<CopyReport> Migrate(const Options& from, const Options& to);

}  // namespace muster::server
