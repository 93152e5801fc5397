#pragma once

#include <memory>
#include <stop_token>
#include <string>

#include <google/protobuf/message_lite.h>

#include "base/result.h"
#include "client/connection.h"

namespace muster::client {

using Message = google::protobuf::MessageLite;

// One gRPC call of any shape, for one thread at a time. That thread does the network's work while
// it waits, so nothing is handed between threads. Destroying the call cancels it.
class Call {
 public:
  enum class More : bool { kNo, kYes };

  // `method` is "/package.Service/Method". Nothing is sent until the first Write.
  static std::unique_ptr<Call> Open(Connection connection, const std::string& method,
                                    std::stop_token stop);
  virtual ~Call() = default;

  // Returns once the transport has the message, or false if the call has ended. It keeps what
  // arrives meanwhile, since the server may read no further until its own messages are taken.
  bool Write(const Message& message, More more) { return Write(message.SerializeAsString(), more); }
  virtual bool Write(const std::string& message, More more) = 0;
  // False once the server has no more to say.
  virtual bool Read(Message& message) = 0;
  // Whether Read would return a message without waiting.
  [[nodiscard]] virtual bool HasMessage() const = 0;
  // Waits for the end, dropping unread messages.
  virtual Result<> Finish() = 0;

  // As Finish, for a call that has ended although more was due.
  Error FinishEarly() {
    const Result<> status = Finish();
    if (!status) return status.error();
    return {.code = Code::kUnavailable, .message = "the server ended the call early"};
  }
};

}  // namespace muster::client
