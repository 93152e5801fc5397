#include "worker/transfer/scan.h"

#include <dirent.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/limits.h"
#include "base/units.h"
#include "blobs/digest.h"
#include "client/text.h"
#include "worker/transfer/remote.h"

namespace muster::transfer {
namespace {

constexpr std::int64_t kHashedAtOnce = 256 * kKiB;

std::unexpected<Error> FailAsTooMany() {
  return Fail(Code::kConflict, "there are more than {} files; put them in an archive",
              kMaxTreeEntries);
}

}  // namespace

Result<std::optional<Node>> Scanner::Scan(const std::string& path) {
  const auto [parent, name] = SplitPath(path);
  const Result<Fd> directory = root_.Enter(parent);
  if (directory) {
    return Visit({.parent = directory->get(), .name = name.empty() ? "." : name, .path = path});
  }
  if (directory.error().code == Code::kNotFound) return std::nullopt;
  return std::unexpected(directory.error());
}

Result<std::map<std::string, Node>> Scanner::Match(const Globs& globs) {
  std::map<std::string, Node> matches;
  MUSTER_TRY(Search({.parent = root_.fd, .name = "."}, globs, globs.start(), matches));
  return matches;
}

void Scanner::Add(Source source) {
  if (source.id.size > 0 && known_.insert(source.id).second)
    blobs_.sources.push_back(std::move(source));
}

Result<std::optional<Node>> Scanner::Visit(const Place& place) {
  MUSTER_TRY(watch_.Step());
  if (options_.leaves_out && options_.leaves_out(place.path)) return std::nullopt;
  struct stat status{};
  if (::fstatat(place.parent, place.name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
    if (errno == ENOENT) return std::nullopt;
    return root_.FailToRead(place.path);
  }
  if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode) && !S_ISLNK(status.st_mode)) {
    blobs_.special.push_back(place.path);
    return std::nullopt;
  }
  if (++entries_ > kMaxTreeEntries) return FailAsTooMany();
  Result<Node> node = ReadAny(place, status);
  if (!node && node.error().code == Code::kNotFound) return root_.FailAsChanged(place.path);
  return node;
}

Result<Node> Scanner::ReadAny(const Place& place, const struct stat& status) {
  if (S_ISDIR(status.st_mode)) return ReadDirectory(place);
  return S_ISLNK(status.st_mode) ? ReadLink(place) : ReadFile(place);
}

Result<Node> Scanner::ReadDirectory(const Place& place) {
  MUSTER_ASSIGN(const Listing listing, List(place));
  Node node;
  for (const Place& inner : listing.places) {
    MUSTER_ASSIGN(std::optional<Node> child, Visit(inner));
    if (child) node.children.emplace(inner.name, *std::move(child));
  }
  return node;
}

Result<Node> Scanner::ReadFile(const Place& place) {
  struct stat status{};
  MUSTER_ASSIGN(const Fd file, Open(place, kReadFlags, status));
  if (!S_ISREG(status.st_mode)) return root_.FailAsChanged(place.path);
  if (status.st_size > kSmallBlobBytes && options_.capacity) {
    MUSTER_ASSIGN(const std::int64_t capacity, options_.capacity());
    if (capacity > 0 && status.st_size > capacity) {
      return Fail(Code::kConflict,
                  "{} has {} bytes, and the server keeps {}; leave it out, or raise --max-blobs",
                  root_.Show(place.path), FormatBytes(status.st_size), FormatBytes(capacity));
    }
  }
  blobs::Digester digester;
  for (std::int64_t offset = 0; offset < status.st_size; offset += kHashedAtOnce) {
    const std::int64_t size = std::min(kHashedAtOnce, status.st_size - offset);
    const Result<std::string> piece = ReadAt(file, offset, size);
    if (!piece) {
      return Fail(piece.error().code, "{}: {}", root_.Show(place.path), piece.error().message);
    }
    if (std::ssize(*piece) < size) return root_.FailAsChanged(place.path);
    digester.Add(*piece);
    MUSTER_TRY(watch_.Step(size));
  }
  const BlobId id{.hash = digester.Finish(), .size = status.st_size};
  Add({.id = id, .path = place.path});
  return Node{.kind = Node::Kind::kFile,
              .is_executable = (status.st_mode & S_IXUSR) != 0,
              .id = id,
              .modified = status.st_mtim};
}

Result<Node> Scanner::ReadLink(const Place& place) const {
  std::string target(kMaxPathBytes, '\0');
  const ssize_t size = ::readlinkat(place.parent, place.name.c_str(), target.data(), target.size());
  if (size < 0 && errno == EINVAL) return root_.FailAsChanged(place.path);
  if (size < 0) return root_.FailToRead(place.path);
  if (target.starts_with('/') && !options_.allows_absolute_links) {
    return Fail(Code::kConflict, "{} is a link to the absolute path '{}'; make it relative",
                root_.Show(place.path), Printable(target.substr(0, size)));
  }
  return Node{.kind = Node::Kind::kLink, .target = target.substr(0, size)};
}

Result<Fd> Scanner::Open(const Place& place, int flags, struct stat& status) const {
  Fd file(::openat(place.parent, place.name.c_str(), flags));
  if (!file || ::fstat(file.get(), &status) != 0) return root_.FailToRead(place.path);
  if (options_.maker && status.st_uid != *options_.maker && (status.st_mode & S_IROTH) == 0) {
    return Fail(Code::kConflict, "{} is private to another user than the task's",
                root_.Show(place.path));
  }
  return file;
}

Result<Scanner::Listing> Scanner::List(const Place& place) const {
  if (place.depth > kMaxTreeDepth) {
    return Fail(Code::kConflict, "{} is more than {} directories deep; put it in an archive",
                root_.Show(place.path), kMaxTreeDepth);
  }
  struct stat status{};
  Listing listing;
  MUSTER_ASSIGN(listing.directory, Open(place, kReadFlags | O_DIRECTORY, status));
  std::vector<dirent64> buffer(64);
  while (true) {
    const ssize_t size =
        ::getdents64(listing.directory.get(), buffer.data(), buffer.size() * sizeof(dirent64));
    if (size < 0) return root_.FailToRead(place.path);
    if (size == 0) break;
    for (ssize_t offset = 0; offset < size;) {
      const auto* entry =
          reinterpret_cast<const dirent64*>(reinterpret_cast<const char*>(buffer.data()) + offset);
      offset += entry->d_reclen;
      const std::string name = static_cast<const char*>(entry->d_name);
      if (name == "." || name == "..") continue;
      listing.places.push_back(
          {listing.directory.get(), name, JoinPath(place.path, name), place.depth + 1});
    }
    if (std::ssize(listing.places) > kMaxTreeEntries) return FailAsTooMany();
    MUSTER_TRY(watch_.Step());
  }
  std::ranges::sort(listing.places, {}, &Place::name);
  return listing;
}

Result<> Scanner::Search(const Place& place, const Globs& globs, const Globs::State& state,
                         std::map<std::string, Node>& matches) {
  const Result<Listing> listing = List(place);
  if (!listing) {
    // As in a shell, what is no directory, or cannot be listed, holds no match.
    const Code code = listing.error().code;
    if (code == Code::kNotFound || code == Code::kConflict) return {};
    return std::unexpected(listing.error());
  }
  // Only the root is searched although it matches, since it has no name to be returned by.
  const bool takes_all = globs.IsMatch(state);
  for (const Place& inner : listing->places) {
    MUSTER_TRY(watch_.Step());
    const Globs::State next = globs.After(state, inner.name);
    if (takes_all || globs.IsMatch(next)) {
      MUSTER_ASSIGN(std::optional<Node> node, Visit(inner));
      if (node) matches.emplace(inner.path, *std::move(node));
    } else if (!next.empty()) {
      MUSTER_TRY(Search(inner, globs, next, matches));
    }
  }
  return {};
}

}  // namespace muster::transfer
