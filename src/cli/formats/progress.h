#pragma once

#include <cstdint>
#include <deque>
#include <string>

#include "base/time.h"
#include "muster/v1/jobs.pb.h"

namespace muster::cli {

// "120/s", "4.5/min"
std::string FormatRate(double per_second);

// Turns successive readings of one job's counts into a line about its progress.
class Progress {
 public:
  // "120/500 done (3 failed), 4 running, 376 queued, 8.5/s, 45s left"
  std::string Describe(const v1::TaskCounts& counts, MonoTime now);

 private:
  struct Sample {
    MonoTime time;
    std::uint32_t done;
  };

  // Tasks a second, over the recent past; 0 until one has been seen to end.
  double Rate(std::uint32_t done, MonoTime now);

  std::deque<Sample> samples_;
};

}  // namespace muster::cli
