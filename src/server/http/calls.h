#pragma once

#include <memory>
#include <string>

#include "server/api/admission.h"
#include "server/http/crew.h"
#include "server/http/routes.h"
#include "server/http/target.h"

// From an HTTP request to a call of the API, and from its answers to a response.
namespace muster::server {

struct HttpCall {
  HttpRequest http;
  std::string partition;
  Parameters parameters;  // Of its query, and then of its path.

  // It refers to this, and to the name of the request's message.
  [[nodiscard]] Knock KnockAs(std::string_view request) const;
};

// On a thread of its own.
void ServeCall(Site& site, const ApiRoute& route, const HttpCall& call, std::string body,
               Outlet& outlet);

// A Watch call, which has no thread.
std::unique_ptr<Reply> OpenChanges(Site& site, const HttpCall& call, const Reply::Wake& wake);

}  // namespace muster::server
