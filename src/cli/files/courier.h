#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include "base/time.h"
#include "cli/context.h"
#include "worker/transfer/remote.h"

namespace muster::cli {

// Does work on files for a user: it says how long work is going, and waits out a server's absence
// as the Client does.
class Courier {
 public:
  enum class Patience : bool { kMinute, kForever };
  using Errand = std::function<Result<>(transfer::Remote& remote, const transfer::Watch& watch)>;

  Courier(const Context& context, Patience patience, std::stop_token stop = {});

  // From now on a silent server is restarting, and is no mistake in its address.
  void KnowServer() { knows_server_ = true; }
  // Progress is shown as "DOING: 3Mi", with " of TOTAL" unless that is 0.
  void Begin(std::string doing, std::int64_t total = 0);
  // Repeats it while the server is away.
  Result<> Run(const Errand& errand);

 private:
  void OnProgress(std::int64_t bytes);

  const std::unique_ptr<transfer::Remote> remote_;
  const Patience patience_;
  const std::stop_token stop_;
  bool knows_server_ = false;
  bool is_server_lost_ = false;

  std::string doing_;
  std::int64_t total_ = 0;
  std::int64_t done_ = 0;
  Duration gap_{0};
  MonoTime next_remark_;
  bool shows_status_ = false;
};

}  // namespace muster::cli
