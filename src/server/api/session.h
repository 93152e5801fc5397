#pragma once

#include <memory>

#include "muster/v1/jobs.pb.h"
#include "server/api/backend.h"
#include "server/api/conversation.h"

namespace muster::server {

using SessionConversation = Conversation<v1::SessionRequest, v1::SessionResponse>;

// A client's stream of submissions and results. Results come straight from each commit while the
// client keeps up, and from the store when it has fallen behind, so a slow one costs no memory.
std::shared_ptr<SessionConversation> OpenSession(Backend& backend, Caller caller,
                                                 SessionConversation::Wake wake);

}  // namespace muster::server
