#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace muster {

// "1 job", "3 jobs"
std::string Counted(std::int64_t count, std::string_view noun);

// "a, b, c and 2 more"
std::string FirstFew(std::vector<std::string> names, std::size_t most = 3);

}  // namespace muster
