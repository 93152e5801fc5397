#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

#include <google/protobuf/message.h>

#include "server/api/backend.h"

namespace muster::server {

// One call of the API, as HTTP has it. Requests are served, and /openapi.json is made, from these.
struct ApiRoute {
  using Message = google::protobuf::Message;
  using Send = std::function<bool(const Message& response)>;
  enum class Shape : std::uint8_t {
    kOne,
    kLog,
    kFile,
    kChanges,  // It has no `serve`, since it needs no thread.
  };

  std::string_view method;
  std::string_view path;
  std::string_view summary;
  Shape shape = Shape::kOne;
  const Message& request;  // Empty ones.
  const Message& response;
  Result<> (*serve)(const Call& call, const Message& request, const Send& send) = nullptr;

  [[nodiscard]] bool HasBody() const { return method == "POST" || method == "PUT"; }
  // The field that a body of YAML goes in, or null.
  [[nodiscard]] const google::protobuf::FieldDescriptor* FileField() const {
    return request.GetDescriptor()->FindFieldByName("text");
  }
};

std::span<const ApiRoute> ApiRoutes();

}  // namespace muster::server
