#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "store/store.h"

namespace muster::store::sqlite {

struct Options {
  std::filesystem::path path;
  std::string partition = "default";
  // Where a new store's attempt ids begin. Given the time in microseconds, they pass those of any
  // earlier store, so a worker that outlives a wiped store cannot confuse its attempts with ours.
  AttemptId first_attempt{1};
  bool check_marker = true;  // Off only to salvage what a damaged store still has.
};

// Creates the store if it does not exist. The caller makes sure that no other process has it open.
Result<std::unique_ptr<Store>> Open(const Options& options);

}  // namespace muster::store::sqlite
