#include "blobs/disk/large_files.h"

#include <fcntl.h>
#include <unistd.h>

#include <charconv>
#include <cstdio>

namespace muster::blobs::disk {
namespace {

namespace fs = std::filesystem;

std::string NameOf(const Item& item) {
  return fmt::format("{}.{}", absl::BytesToHexString(item.key), item.file);
}

std::optional<Item> ItemNamed(std::string_view name) {
  const std::size_t dot = name.find('.');
  const std::string_view hash = name.substr(0, dot);
  if (dot == std::string_view::npos || !IsDigest(hash)) return std::nullopt;
  Item item = ItemOf({.hash = std::string(hash)});
  std::from_chars(name.begin() + dot + 1, name.end(), item.file);
  return item;
}

}  // namespace

fs::path LargeFiles::InLimbo(const Item& item) const { return limbo_ / NameOf(item); }

// Spread over 256 directories, so that none grows huge.
fs::path LargeFiles::OnShelf(const Item& item) const {
  const std::string name = NameOf(item);
  return shelves_ / name.substr(0, 2) / name;
}

Result<> LargeFiles::Recover() const {
  MUSTER_TRY(MakeDirectories(limbo_));
  MUSTER_TRY(MakeDirectories(shelves_));
  MUSTER_TRY(SyncPath(limbo_.parent_path()));
  std::error_code error;
  for (fs::directory_iterator file(limbo_, error), end; file != end; file.increment(error)) {
    if (const std::optional<Item> item = ItemNamed(file->path().filename().string())) Settle(*item);
  }
  if (error) return Fail(Code::kInternal, "cannot list {}: {}", limbo_.string(), error.message());
  return {};
}

Result<Fd> LargeFiles::Create(const Item& item) const {
  return OpenFile(InLimbo(item), O_WRONLY | O_CREAT | O_EXCL);
}

Result<> LargeFiles::Commit(const Item& item, const Fd& file) const {
  if (::fsync(file.get()) != 0) return FailErrno("sync " + InLimbo(item).string());
  MUSTER_TRY(SyncPath(limbo_));
  const Index::Addition addition{.item = item};
  return index_.Add({&addition, 1});
}

Result<Fd> LargeFiles::Open(const Item& item) const {
  // It may move to its shelf between the first two looks.
  Result<Fd> file;
  for (const fs::path& path : {OnShelf(item), InLimbo(item), OnShelf(item)}) {
    file = OpenFile(path, O_RDONLY);
    if (file || file.error().code != Code::kNotFound) break;
  }
  return file;
}

void LargeFiles::MoveToLimbo(const Item& item) const {
  std::ignore = std::rename(OnShelf(item).c_str(), InLimbo(item).c_str());
}

// Whatever fails here leaves the file in limbo, where readers and the next start find it.
void LargeFiles::Settle(const Item& item) const {
  const auto found = index_.Find(item.key, Index::Look::kPeek);
  if (!found) return;
  const fs::path shelved = OnShelf(item);
  if (const std::optional<Index::Found>& held = *found; held && held->item.file == item.file) {
    std::error_code ignored;
    if (fs::create_directory(shelved.parent_path(), ignored)) std::ignore = SyncPath(shelves_);
    std::ignore = std::rename(InLimbo(item).c_str(), shelved.c_str());
  } else {
    // In this order, since its upload may be shelving it just now.
    ::unlink(InLimbo(item).c_str());
    ::unlink(shelved.c_str());
  }
}

}  // namespace muster::blobs::disk
