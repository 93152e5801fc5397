#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

// From the kernel's generator: fit for secrets, and so not for the core.
namespace muster {

std::uint64_t RandomNumber();
// 32 hex digits.
std::string RandomToken();

}  // namespace muster
