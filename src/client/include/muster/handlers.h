#pragma once

#include <cstdint>
#include <expected>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "muster/worker.h"

namespace muster {

struct GangMember {
  std::uint32_t rank = 0;
  std::vector<std::string> peers;  // The host of each member, by rank.
  std::uint16_t port = 0;          // For rank 0 to listen on.
};

struct HandlerCall {
  std::string_view payload;
  std::uint64_t job = 0;
  std::uint64_t task = 0;
  // From 1. A task can run more than once, and this tells the later start from the earlier.
  std::uint32_t attempt = 0;
  // Set on a cancel, a drain's deadline or the task's time limit. Nothing can interrupt a handler,
  // so a long one should look at this. Whatever it then returns is dropped.
  std::stop_token stop;
  // The cards that it may use: their places among those that CUDA shows this process.
  std::vector<std::uint32_t> gpus;
  std::optional<GangMember> gang;
};

// Returns a result of at most 1 MiB, or an error for people. Throwing counts as an error too.
// Calls run side by side, as many as the worker's resources allow.
using Handler = std::function<std::expected<std::string, std::string>(const HandlerCall&)>;

// A worker that serves these handlers, by name, and takes no commands.
Result<std::unique_ptr<Worker>> MakeHandlerWorker(WorkerOptions options,
                                                  std::map<std::string, Handler> handlers);

}  // namespace muster
