#include "base/result.h"

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

namespace muster {

// The sanitizer's check of a virtual call needs a descriptor, and this may report that none is
// left.
__attribute__((no_sanitize("vptr"))) std::unexpected<Error> FailErrno(std::string_view action) {
  const int number = errno;
  Code code = Code::kInternal;
  if (number == ENOSPC || number == EDQUOT) code = Code::kExhausted;
  if (number == ENOENT) code = Code::kNotFound;
  return Fail(code, "cannot {}: {}", action, std::generic_category().message(number));
}

void CheckFailed(const char* condition, const char* file, int line) {
  fmt::print(stderr, "muster: bug at {}:{}: {} does not hold\n", file, line, condition);
  std::abort();
}

}  // namespace muster
