#pragma once

#include <string>

#include "muster/v1/jobs.pb.h"

namespace muster::cli {

// Turns chunks of output into lines of JSON, without cutting a character between two of them.
class LogJson {
 public:
  std::string Add(const v1::LogChunk& chunk);
  // What was held back in the hope of more.
  std::string Finish();

 private:
  [[nodiscard]] std::string Line(const char* stream, const std::string& data) const;

  v1::LogPosition place_;
  std::string held_stdout_;
  std::string held_stderr_;
};

}  // namespace muster::cli
