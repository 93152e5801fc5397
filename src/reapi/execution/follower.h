#pragma once

#include <memory>
#include <string>

#include "reapi/action_cache.h"
#include "remote/execution.pb.h"

namespace muster::reapi {

// One stream of Execute or WaitExecution. Any thread may call it, and no call blocks.
class Stream {
 public:
  virtual ~Stream() = default;
  // It replaces any that has not been sent yet. One that is done ends the stream.
  virtual void Send(google::longrunning::Operation operation) = 0;
  // With OK, the client asks after the operation again, and that costs it none of its retries.
  virtual void End(const google::rpc::Status& status) = 0;
  [[nodiscard]] virtual bool IsGone() const = 0;
};

struct Follower {
  std::shared_ptr<Stream> stream;
  std::string origin;  // The build that it speaks for.
  Inlining inlining;
};

inline std::string OriginOf(const std::string& user, const std::string& invocation) {
  return user + "\n" + invocation;
}

}  // namespace muster::reapi
