#include "worker/staging/input_tree.h"

#include <algorithm>

#include "base/limits.h"
#include "base/units.h"
#include "client/text.h"

namespace muster::staging {
namespace {

constexpr std::int64_t kMemoryBytes = 64 * kMiB;
// Of the different Directories in one tree. That is room for kMaxTreeEntries of a usual size.
constexpr std::int64_t kMaxListingBytes = 4 * kMaxRecordBytes;

// About what a Directory takes once it is parsed.
std::int64_t InMemory(const BlobId& id) { return 4 * id.size + 256; }

BlobId IdOf(const re::Digest& checked) {
  return {.hash = checked.hash(), .size = checked.size_bytes()};
}

// Checks what only the whole tree shows, and adds the folder's children to it.
Result<> Expand(InputTree& tree, std::size_t index, bool allows_absolute_links,
                std::int64_t& entries) {
  const re::Directory& listing = *tree.folders[index].listing;
  const std::size_t prefix = tree.folders[index].prefix_bytes;
  entries += listing.files_size() + listing.directories_size() + listing.symlinks_size();
  if (entries > kMaxTreeEntries)
    return Fail(Code::kInvalid, "the tree has more than {} entries; send fewer", kMaxTreeEntries);
  const auto is_long = [&](const auto& node) {
    return prefix + node.name().size() > kMaxPathBytes;
  };
  if (std::ranges::any_of(listing.files(), is_long) ||
      std::ranges::any_of(listing.directories(), is_long) ||
      std::ranges::any_of(listing.symlinks(), is_long)) {
    return Fail(Code::kInvalid, "a path in the tree is longer than {} bytes", kMaxPathBytes);
  }
  for (const re::SymlinkNode& link : listing.symlinks()) {
    if (allows_absolute_links || !link.target().starts_with('/')) continue;
    return Fail(Code::kInvalid, "the link '{}' has an absolute target; make it relative",
                Printable(tree.PathOf(index, link.name())));
  }
  for (const re::DirectoryNode& child : listing.directories()) {
    tree.folders.push_back(
        {.parent = index, .node = &child, .prefix_bytes = prefix + child.name().size() + 1});
  }
  return {};
}

}  // namespace

std::string InputTree::PathOf(std::size_t folder, std::string_view name) const {
  std::string path(folders[folder].prefix_bytes, '/');
  for (const Folder* at = &folders[folder]; at->node != nullptr; at = &folders[at->parent]) {
    std::ranges::copy(at->node->name(), path.data() + folders[at->parent].prefix_bytes);
  }
  return path += name;
}

// Level by level, so that a tree takes as many round trips as it has depth that is new here.
Result<TreeReader::Answer> TreeReader::Read(const Request& request, Effort& effort) {
  Answer answer;
  Listings listings = {{BlobId::Of(""), std::make_shared<re::Directory>()}};
  MUSTER_TRY(ReadFirst(request, listings, answer.command, effort));
  std::vector<InputTree::Folder>& folders = answer.tree.folders;
  folders.push_back({.listing = listings.at(request.root)});
  std::int64_t entries = 0;
  std::int64_t bytes = request.root.size;
  for (std::size_t next = 0, depth = 0; next < folders.size(); ++depth) {
    if (depth > kMaxTreeDepth)
      return Fail(Code::kInvalid, "the tree is more than {} directories deep", kMaxTreeDepth);
    for (const std::size_t end = folders.size(); next < end; ++next) {
      MUSTER_TRY(effort.Step());
      MUSTER_TRY(Expand(answer.tree, next, request.allows_absolute_links, entries));
    }
    const std::span level = std::span(folders).subspan(next);
    std::vector<BlobId> unread;
    for (const InputTree::Folder& folder : level) {
      BlobId id = IdOf(folder.node->digest());
      if (!listings.emplace(id, nullptr).second) continue;
      if (id.size > kMaxListingBytes - bytes) {
        return Fail(Code::kInvalid, "the tree's Directories come to more than {}; send fewer",
                    FormatBytes(kMaxListingBytes));
      }
      bytes += id.size;
      unread.push_back(std::move(id));
    }
    MUSTER_TRY(ReadLevel(std::move(unread), listings, effort));
    for (InputTree::Folder& folder : level)
      folder.listing = listings.at(IdOf(folder.node->digest()));
  }
  return answer;
}

Result<> TreeReader::ReadFirst(const Request& request, Listings& listings, re::Command& command,
                               Effort& effort) {
  const bool has_root = listings.contains(request.root) || Recall(request.root, listings);
  if (!request.command) return has_root ? Result<>() : ReadLevel({request.root}, listings, effort);
  std::vector<BlobId> ids = {*request.command};
  if (!has_root) ids.push_back(request.root);
  const auto take = [&](const BlobId& id, const std::string& bytes) -> Result<> {
    if (id == request.command && !command.ParseFromString(bytes))
      return Fail(Code::kInvalid, "the blob {} is not a Command", id.ToString());
    return id == request.root ? Take(id, bytes, listings) : Result<>();
  };
  MUSTER_TRY(effort.Persist(Effort::Direction::kDown, [&] {
    return transfer::Download(remote_, ids, take, effort.watch());
  }));
  return blobs::CheckCommand(command);
}

Result<> TreeReader::ReadLevel(std::vector<BlobId> ids, Listings& listings, Effort& effort) {
  const auto take = [&](const BlobId& id, const std::string& bytes) {
    return Take(id, bytes, listings);
  };
  const auto from_server = [&](std::span<const BlobId> batch) {
    return effort.Persist(Effort::Direction::kDown,
                          [&] { return transfer::Download(remote_, batch, take, effort.watch()); });
  };
  return claims_.Gather(std::move(ids),
                        {.from_cache = [&](const BlobId& id) { return Recall(id, listings); },
                         .from_server = from_server},
                        effort);
}

Result<> TreeReader::Take(const BlobId& id, const std::string& bytes, Listings& listings) {
  const auto listing = std::make_shared<re::Directory>();
  if (!listing->ParseFromString(bytes))
    return Fail(Code::kInvalid, "the blob {} is not a Directory", id.ToString());
  MUSTER_TRY(blobs::CheckDirectory(*listing));
  listings[id] = listing;

  const std::scoped_lock lock(mutex_);
  if (known_.contains(id) || InMemory(id) > kMemoryBytes) return {};
  known_.emplace(id, order_.emplace(order_.end(), id, listing));
  for (bytes_ += InMemory(id); bytes_ > kMemoryBytes; order_.pop_front()) {
    bytes_ -= InMemory(order_.front().first);
    known_.erase(order_.front().first);
  }
  return {};
}

bool TreeReader::Recall(const BlobId& id, Listings& listings) {
  const std::scoped_lock lock(mutex_);
  const auto found = known_.find(id);
  if (found == known_.end()) return false;
  order_.splice(order_.end(), order_, found->second);
  listings[id] = found->second->second;
  return true;
}

}  // namespace muster::staging
