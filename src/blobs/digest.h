#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "base/result.h"

struct evp_md_ctx_st;

// SHA-256, in lower-case hex.
namespace muster::blobs {

class Digester {
 public:
  Digester();
  void Add(std::string_view bytes);
  // Call it once.
  std::string Finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> hash_;
};

bool IsDigest(std::string_view text);
std::string DigestOf(std::string_view bytes);
Result<std::string> DigestOfFile(const std::filesystem::path& file);

}  // namespace muster::blobs
