#pragma once

#include <string>
#include <vector>

#include "base/file.h"
#include "cli/files/courier.h"

namespace muster::cli {

// What --upload names, as one tree.
class Upload {
 public:
  // Reads the files, and sends those that the server lacks.
  static Result<Upload> Send(Courier& courier, const std::vector<std::string>& paths);

  // For Command.upload.
  [[nodiscard]] const std::string& tree() const { return tree_; }
  // Nothing keeps the files on the server until a job needs them, so some may have gone since.
  Result<> SendMissing(Courier& courier) const;

 private:
  Fd root_;
  std::string tree_;
  std::vector<transfer::Source> sources_;
};

}  // namespace muster::cli
