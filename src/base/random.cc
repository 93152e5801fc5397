#include "base/random.h"

#include <sys/random.h>

#include "base/result.h"

namespace muster {

std::uint64_t RandomNumber() {
  std::uint64_t number = 0;
  MUSTER_CHECK(::getentropy(&number, sizeof number) == 0);
  return number;
}

std::string RandomToken() { return fmt::format("{:016x}{:016x}", RandomNumber(), RandomNumber()); }

}  // namespace muster
