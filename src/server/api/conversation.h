#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/result.h"

namespace muster::server {

// The server's end of a two-way stream, free of any transport. The transport asks it what to do
// after each read and write, and whenever it calls its Wake.
template <typename In, typename Out>
class Conversation {
 public:
  // Never called with a lock held, since it calls straight back.
  using Wake = std::function<void()>;

  virtual ~Conversation() = default;

  // False holds the peer back, while too much of what it sent is still being dealt with.
  virtual bool WantsInput() = 0;
  virtual void OnInput(In& message) = 0;
  virtual void OnEndOfInput() = 0;
  // Fills in the next message, if there is one.
  virtual bool TakeOutput(Out& message) = 0;
  // Asked when there is no output: the status with which to end the stream now, if it should end.
  virtual std::optional<Result<>> Ending() = 0;
  // A google.rpc.Status to go with that, or nothing.
  virtual std::string EndingDetails() { return {}; }
  // The stream is over, for whatever reason. Called once, after the last input.
  virtual void OnClosed() = 0;
};

using ByteConversation = Conversation<std::string, std::string>;

}  // namespace muster::server
