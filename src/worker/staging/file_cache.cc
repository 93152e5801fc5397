#include "worker/staging/file_cache.h"

#include <unistd.h>

#include <algorithm>
#include <ranges>
#include <vector>

#include <absl/strings/str_split.h>

#include "base/limits.h"
#include "client/text.h"
#include "worker/staging/folders.h"

namespace muster::staging {
namespace {

constexpr std::int64_t kBlockBytes = 4 * kKiB;

std::int64_t OnDisk(const BlobId& id) {
  return (id.size + kBlockBytes - 1) / kBlockBytes * kBlockBytes;
}

// The name says all that is known of a copy, so that starting needs no call for each file.
FileCache::CopyPtr FromName(const Fd& folder, const std::string& name) {
  const std::vector<std::string> parts = absl::StrSplit(name, '-');
  if (parts.size() != 4) return nullptr;
  const Result<BlobId> id = BlobId::From(parts[0], ToNumber<std::int64_t>(parts[1]).value_or(-1));
  const auto serial = ToNumber<std::uint64_t>(parts[3]);
  if (!id || id->size > kMaxQuantity || !serial) return nullptr;
  return std::make_shared<FileCache::Copy>(folder, *id, parts[2] == "x", *serial);
}

}  // namespace

FileCache::Copy::Copy(const Fd& home, BlobId blob, bool executable, std::uint64_t serial)
    : folder(home), id(std::move(blob)), is_executable(executable), serial_(serial) {}

FileCache::Copy::~Copy() {
  if (!is_listed_) ::unlinkat(folder.get(), name().c_str(), 0);
}

std::string FileCache::Copy::name() const {
  return fmt::format("{}-{}-{}-{}", id.hash, id.size, is_executable ? 'x' : 'r', serial_);
}

FileCache::FileCache(const Fd& folder, std::int64_t capacity)
    : folder_(folder), capacity_(capacity) {
  std::vector<CopyPtr> found;
  for (const std::string& name : ListFolder(folder).value_or(std::vector<std::string>())) {
    if (CopyPtr copy = FromName(folder, name)) found.push_back(std::move(copy));
  }
  std::ranges::sort(found, {}, [](const CopyPtr& copy) { return copy->serial_; });
  if (!found.empty()) next_serial_ = found.back()->serial_ + 1;
  for (const CopyPtr& copy : found) Add(copy, As::kFree);
}

FileCache::CopyPtr FileCache::Draft(const BlobId& id, bool is_executable) {
  return std::make_shared<Copy>(folder_, id, is_executable, next_serial_++);
}

void FileCache::Add(const CopyPtr& copy, As as) {
  const std::scoped_lock lock(mutex_);
  copy->is_listed_ = true;
  copy->is_lent_ = as == As::kLent;
  copy->place_ = order_.insert(order_.end(), copy);
  copies_[copy->id].push_back(copy.get());
  bytes_ += OnDisk(copy->id);
}

FileCache::CopyPtr FileCache::Use(Copy& copy) {
  order_.splice(order_.end(), order_, copy.place_);
  return *copy.place_;
}

FileCache::CopyPtr FileCache::Find(const BlobId& id, bool is_executable) {
  const std::scoped_lock lock(mutex_);
  const auto found = copies_.find(id);
  if (found == copies_.end()) return nullptr;
  for (Copy* copy : found->second | std::views::reverse) {
    if (copy->is_executable == is_executable) return Use(*copy);
  }
  return Use(*found->second.back());
}

// Always the first that is free, which lets a surplus grow old.
FileCache::CopyPtr FileCache::Borrow(const BlobId& id) {
  const std::scoped_lock lock(mutex_);
  const auto found = copies_.find(id);
  if (found == copies_.end()) return nullptr;
  for (Copy* copy : found->second) {
    if (!std::exchange(copy->is_lent_, true)) return Use(*copy);
  }
  return nullptr;
}

void FileCache::GiveBack(const CopyPtr& copy) {
  const std::scoped_lock lock(mutex_);
  copy->is_lent_ = false;
}

void FileCache::Drop(const CopyPtr& copy) {
  const std::scoped_lock lock(mutex_);
  if (copy->is_listed_) Unlist(*copy);
}

void FileCache::Unlist(Copy& copy) {
  const auto found = copies_.find(copy.id);
  found->second.erase(std::ranges::find(found->second, &copy));
  if (found->second.empty()) copies_.erase(found);
  bytes_ -= OnDisk(copy.id);
  copy.is_listed_ = false;
  order_.erase(copy.place_);
}

void FileCache::TrimTo(std::int64_t bytes) {
  std::vector<CopyPtr> evicted;  // Deleted after the lock is released.
  const std::scoped_lock lock(mutex_);
  for (auto next = order_.begin();
       next != order_.end() && (bytes_ > bytes || order_.size() > kMaxFiles);) {
    const CopyPtr& copy = *next++;
    if (copy.use_count() == 1) Unlist(*evicted.emplace_back(copy));
  }
}

}  // namespace muster::staging
