#include "server/api/findings.h"

#include <algorithm>

#include "client/text.h"

namespace muster::server {
namespace {

// gRPC allows 8 KiB for all of a call's trailers.
constexpr std::size_t kMaxRefusalBytes = 7000;
constexpr std::size_t kMaxFindingBytes = 2000;

// In a status, any byte that is not printable ASCII travels as three, and so does %.
std::size_t BytesInStatus(std::string_view line) {
  const auto is_escaped = [](unsigned char c) { return c < ' ' || c > '~' || c == '%'; };
  return line.size() + (2 * std::ranges::count_if(line, is_escaped));
}

}  // namespace

std::string LineOf(std::string_view file_name, const config::Finding& finding) {
  std::string line = Printable(config::Describe(file_name, finding));
  if (line.size() <= kMaxFindingBytes) return line;
  line.resize(kMaxFindingBytes);
  line.resize(line.size() - UnfinishedCharacter(line));
  return line + "...";
}

std::unexpected<Error> Refusal(std::string_view file_name,
                               const std::vector<config::Finding>& errors,
                               std::string_view see_rest) {
  std::string text;
  std::size_t bytes = 0;
  for (std::size_t i = 0; i < errors.size(); ++i) {
    const std::string line = (i == 0 ? "" : "\n") + LineOf(file_name, errors[i]);
    bytes += BytesInStatus(line);
    if (bytes > kMaxRefusalBytes) {
      text += fmt::format("\nand {} more; {}", errors.size() - i, see_rest);
      break;
    }
    text += line;
  }
  return Fail(Code::kInvalid, std::move(text));
}

}  // namespace muster::server
