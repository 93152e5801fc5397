#include "providers/local/plan.h"

#include <cstring>
#include <vector>

#include <absl/strings/str_split.h>

namespace muster::providers {
namespace {

// It is followed by the stem, the arguments and the environment, with a NUL between each two.
struct Header {
  Duration time_limit{0};
  Duration grace{0};
  std::size_t argument_count = 0;
  bool spares_leftovers = false;
};

}  // namespace

std::string Encode(const Assignment& assignment) {
  const process::Launch& launch = assignment.plan.launch;
  const Header header{.time_limit = launch.time_limit,
                      .grace = launch.grace,
                      .argument_count = launch.argv.size(),
                      .spares_leftovers = assignment.plan.spares_leftovers};
  std::string bytes(reinterpret_cast<const char*>(&header), sizeof header);
  bytes += assignment.files.stem.string();
  for (const std::string& argument : launch.argv) bytes.append(1, '\0').append(argument);
  for (const std::string& variable : launch.env) bytes.append(1, '\0').append(variable);
  return bytes;
}

std::optional<Assignment> DecodeAssignment(std::string_view bytes) {
  Header header;
  if (bytes.size() < sizeof header) return std::nullopt;
  std::memcpy(&header, bytes.data(), sizeof header);
  const std::vector<std::string> strings =
      absl::StrSplit(std::string(bytes.substr(sizeof header)), '\0');
  if (strings.size() <= header.argument_count) return std::nullopt;
  const auto argv = strings.begin() + 1;
  const auto env = argv + static_cast<std::ptrdiff_t>(header.argument_count);
  return Assignment{.plan = {.launch = {.argv = {argv, env},
                                        .env = {env, strings.end()},
                                        .time_limit = header.time_limit,
                                        .grace = header.grace},
                             .spares_leftovers = header.spares_leftovers},
                    .files = {strings.front()}};
}

}  // namespace muster::providers
