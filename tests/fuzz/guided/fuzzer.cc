// libFuzzer's way in. An input's first byte picks the target, so that one run and one corpus serve
// them all. The last argument is the corpus, which gets the targets' seeds.
#include <filesystem>
#include <fstream>

#include <google/protobuf/stubs/logging.h>

#include "fuzz/targets.h"

using muster::fuzz::Targets;

extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  google::protobuf::SetLogHandler(nullptr);
  const std::filesystem::path corpus = (*argv)[*argc - 1];
  if (!std::filesystem::is_directory(corpus)) return 0;
  for (std::size_t i = 0; i < Targets().size(); ++i) {
    for (int number = 0; const std::string& seed : Targets()[i].seeds) {
      std::ofstream(corpus / fmt::format("{}-{}", Targets()[i].name, ++number))
          << static_cast<char>(i) << seed;
    }
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  if (size == 0 || static_cast<std::size_t>(data[0]) >= Targets().size()) return -1;
  const muster::fuzz::Target& target = Targets()[data[0]];
  const muster::Result<bool> verdict = target.check({data + 1, size - 1});
  if (verdict) return 0;
  fmt::print(stderr, "{}: {}\n", target.name, verdict.error().message);
  std::abort();
}
