#pragma once

#include <string>

namespace muster::server {

// The OpenAPI 3.1 description of ApiRoutes, with the comments of the .proto files.
const std::string& OpenApi();

}  // namespace muster::server
