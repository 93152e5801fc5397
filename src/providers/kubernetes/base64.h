#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace muster::providers::kubernetes {

std::string ToBase64(std::string_view bytes);
// White space is skipped.
std::optional<std::string> FromBase64(std::string text);

}  // namespace muster::providers::kubernetes
