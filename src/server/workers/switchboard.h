#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "engine/command.h"
#include "muster/v1/work.pb.h"
#include "server/api/conversation.h"
#include "server/workers/order_writer.h"

namespace muster::server {

using WorkerConversation = Conversation<v1::WorkerMessage, v1::ServerMessage>;

// The workers' streams: what comes in becomes commands, and each batch's orders go out.
class Switchboard {
 public:
  using Post = std::function<void(engine::CommandPtr)>;

  Switchboard(store::Store& store, std::size_t cache_bytes, Post post)
      : post_(std::move(post)), writer_(store, cache_bytes) {}

  // `host` is where the stream comes from: the address of a worker that gives none.
  std::shared_ptr<WorkerConversation> Open(WorkerConversation::Wake wake, std::string host = "");
  // For engine::Outside.
  void Dispatch(const store::Writes& writes);
  // Call this last of all: it sends the orders that start nothing, which can wait behind answers.
  void Acknowledge();
  void Reset(const Error& cause);

 private:
  class Line;
  std::shared_ptr<Line> Find(SessionId session);

  const Post post_;
  OrderWriter writer_;
  std::vector<std::shared_ptr<Line>> to_acknowledge_;
  std::mutex mutex_;
  std::map<SessionId, std::shared_ptr<Line>> lines_;
  SessionId next_session_{1};
};

}  // namespace muster::server
