// libFuzzer's way in. MUSTER_FUZZ names the target; without it, this lists them. The last argument
// is the corpus, which gets the target's seeds.
#include <algorithm>
#include <filesystem>
#include <fstream>

#include <google/protobuf/stubs/logging.h>

#include "fuzz/targets.h"

namespace muster::fuzz {
namespace {

const Target& Chosen() {
  static const char* const kName = std::getenv("MUSTER_FUZZ");
  static const auto kFound =
      std::ranges::find(Targets(), kName == nullptr ? "" : kName, &Target::name);
  if (kFound != Targets().end()) return *kFound;
  for (const Target& target : Targets()) fmt::print("{}\n", target.name);
  std::exit(kName == nullptr ? 0 : 2);
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  google::protobuf::SetLogHandler(nullptr);
  const std::filesystem::path corpus = (*argv)[*argc - 1];
  for (int number = 0; const std::string& seed : Chosen().seeds)
    std::ofstream(corpus / fmt::format("seed-{}", ++number)) << seed;
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  const Result<bool> verdict = Chosen().check({data, size});
  if (verdict) return 0;
  fmt::print(stderr, "{}\n", verdict.error().message);
  std::abort();
}

}  // namespace muster::fuzz
