#include "reapi/storage/resource_name.h"

#include <algorithm>
#include <ranges>
#include <span>
#include <vector>

#include "base/limits.h"
#include "client/text.h"

namespace muster::reapi {
namespace {

using Parts = std::span<const std::string_view>;

// With an instance before it and a file's path after, a name is still far shorter.
constexpr std::size_t kMaxResourceBytes = 16 * kKiB;

Result<std::vector<std::string_view>> Split(std::string_view name) {
  if (name.size() > kMaxResourceBytes) {
    return Fail(Code::kInvalid, "the resource's name has {} bytes; shorten it to {}", name.size(),
                kMaxResourceBytes);
  }
  std::vector<std::string_view> parts;
  for (const auto part : std::views::split(name, '/')) parts.emplace_back(part.begin(), part.end());
  return parts;
}

bool IsKind(std::string_view part) { return part == "blobs" || part == "compressed-blobs"; }

std::unexpected<Error> Malformed(std::string_view name, std::string_view prefix) {
  return Fail(Code::kInvalid,
              "'{0}' is neither [INSTANCE/]{1}blobs/HASH/SIZE nor "
              "[INSTANCE/]{1}compressed-blobs/zstd/HASH/SIZE, with a SHA-256 hash",
              Printable(name.substr(0, kMaxNameBytes)), prefix);
}

// `parts` begins with the kind, and is left with what follows the size.
std::optional<Resource> TakeResource(Parts& parts) {
  if (parts.empty() || !IsKind(parts[0])) return std::nullopt;
  const bool is_compressed = parts[0] != "blobs";
  const std::size_t hash = is_compressed ? 2 : 1;
  if (parts.size() < hash + 2 || (is_compressed && parts[1] != "zstd")) return std::nullopt;
  Result<blobs::BlobId> id =
      blobs::BlobId::From(parts[hash], ToNumber<std::int64_t>(parts[hash + 1]).value_or(-1));
  if (!id) return std::nullopt;
  parts = parts.subspan(hash + 2);
  return Resource{.id = *std::move(id), .is_compressed = is_compressed};
}

}  // namespace

// The API forbids keywords in an instance's name. Here that is a queue, which may well be called
// "blobs" or "uploads", so each place where one stands is tried.
Result<Resource> ParseReadName(std::string_view name) {
  MUSTER_ASSIGN(const std::vector<std::string_view> parts, Split(name));
  for (std::size_t i = 0; i < parts.size(); ++i) {
    Parts rest = Parts(parts).subspan(i);
    if (auto resource = TakeResource(rest); resource && rest.empty()) return *std::move(resource);
  }
  return Malformed(name, "");
}

Result<Resource> ParseWriteName(std::string_view name) {
  MUSTER_ASSIGN(const std::vector<std::string_view> parts, Split(name));
  for (std::size_t i = 0; i + 2 < parts.size(); ++i) {
    if (parts[i] != "uploads") continue;
    Parts rest = Parts(parts).subspan(i + 2);
    if (auto resource = TakeResource(rest)) return *std::move(resource);
  }
  return Malformed(name, "uploads/UUID/");
}

}  // namespace muster::reapi
