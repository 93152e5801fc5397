#pragma once

namespace muster::v1 {
class Task;
}

namespace muster::cli {

constexpr int kExitDone = 0;
constexpr int kExitFailed = 1;
constexpr int kExitUsage = 2;
constexpr int kExitTryLater = 75;  // EX_TEMPFAIL
// These two are as timeout(1) has them.
constexpr int kExitTimedOut = 124;
constexpr int kExitOwnError = 125;

constexpr int ExitCodeForSignal(int signal) { return 128 + signal; }

// What `run` exits with, for a task that has ended.
int ExitCodeOf(const v1::Task& task);

}  // namespace muster::cli
