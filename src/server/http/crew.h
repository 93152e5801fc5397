#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>

#include "server/http/exchange.h"

namespace muster::server {

// Where a call that has a thread of its own puts its response.
class Outlet {
 public:
  virtual ~Outlet() = default;
  // It blocks until the door has taken the part before. False if the client has gone.
  virtual bool Put(HttpPart part) = 0;
  virtual bool IsAbandoned() = 0;
};

// Threads for calls that may block: as many as there are calls, up to a limit. Idle ones end.
class Crew {
 public:
  Crew() = default;
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  // It waits for the calls under way, whose Replies must be gone.
  ~Crew();

  std::unique_ptr<Reply> Run(std::function<void(Outlet&)> call, Reply::Wake wake);

 private:
  bool Assign(std::function<void()> chore);
  void Work();

  std::mutex mutex_;
  std::condition_variable has_chores_;
  std::condition_variable all_gone_;
  std::deque<std::function<void()>> chores_;
  std::size_t threads_ = 0;
  std::size_t idle_ = 0;
  bool is_stopping_ = false;
};

}  // namespace muster::server
