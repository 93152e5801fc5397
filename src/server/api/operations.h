#pragma once

#include <memory>

#include "reapi/execution/farm.h"
#include "server/api/conversation.h"

namespace muster::server {

// A call of Execute or WaitExecution: one request, and then operations until one is done.
template <typename Request>
using OperationConversation = Conversation<Request, google::longrunning::Operation>;

template <typename Request>
std::shared_ptr<OperationConversation<Request>> OpenOperation(
    reapi::Farm& farm, reapi::Asker asker, typename OperationConversation<Request>::Wake wake);

}  // namespace muster::server
