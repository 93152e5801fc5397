#include "blobs/disk/large_files.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

namespace muster::blobs::disk {
namespace {

namespace fs = std::filesystem;

constexpr const char* kLimbo = "limbo";
constexpr const char* kShelves = "files";

fs::path InLimbo(const fs::path& directory, const Item& item) {
  return directory / kLimbo / item.FileName();
}

// Spread over 256 directories, so that none grows huge.
fs::path OnShelf(const fs::path& directory, const Item& item) {
  const std::string name = item.FileName();
  return directory / kShelves / name.substr(0, 2) / name;
}

}  // namespace

Result<Fd> OpenLargeFile(const fs::path& directory, const Item& item) {
  // It may move to its shelf between the first two looks.
  const fs::path shelved = OnShelf(directory, item);
  Result<Fd> file;
  for (const fs::path& path : {shelved, InLimbo(directory, item), shelved}) {
    file = OpenFile(path, O_RDONLY);
    if (file || file.error().code != Code::kNotFound) break;
  }
  return file;
}

Source SourceOf(Fd file) {
  return [shared = std::make_shared<const Fd>(std::move(file))](std::int64_t offset,
                                                                std::size_t size) {
    return ReadAt(*shared, offset, size).value_or("");
  };
}

Result<> LargeFiles::Recover() const {
  const fs::path limbo = directory_ / kLimbo;
  MUSTER_TRY(MakeDirectories(limbo));
  MUSTER_TRY(MakeDirectories(directory_ / kShelves));
  MUSTER_TRY(SyncPath(directory_));
  std::error_code error;
  for (fs::directory_iterator file(limbo, error), end; file != end; file.increment(error)) {
    if (const std::optional<Item> item = ItemNamed(file->path().filename().string())) Settle(*item);
  }
  if (error) return Fail(Code::kInternal, "cannot list {}: {}", limbo.string(), error.message());
  return {};
}

Result<Fd> LargeFiles::Create(const Item& item) const {
  return OpenFile(InLimbo(directory_, item), O_WRONLY | O_CREAT | O_EXCL);
}

Result<> LargeFiles::Commit(const Item& item, const Fd& file) const {
  if (::fsync(file.get()) != 0) return FailErrno("sync " + InLimbo(directory_, item).string());
  MUSTER_TRY(SyncPath(directory_ / kLimbo));
  const Index::Addition addition{.item = item};
  return index_.Add({&addition, 1});
}

void LargeFiles::MoveToLimbo(const Item& item) const {
  std::ignore = std::rename(OnShelf(directory_, item).c_str(), InLimbo(directory_, item).c_str());
}

// Whatever fails here leaves the file in limbo, where readers and the next start find it.
void LargeFiles::Settle(const Item& item) const {
  const auto found = index_.Find(item.key, Look::kPeek);
  if (!found) return;
  const fs::path shelved = OnShelf(directory_, item);
  if (const std::optional<Found>& held = *found; held && held->item.file == item.file) {
    std::error_code ignored;
    if (fs::create_directory(shelved.parent_path(), ignored))
      std::ignore = SyncPath(directory_ / kShelves);
    std::ignore = std::rename(InLimbo(directory_, item).c_str(), shelved.c_str());
  } else {
    // In this order, since its upload may be shelving it just now.
    ::unlink(InLimbo(directory_, item).c_str());
    ::unlink(shelved.c_str());
  }
}

}  // namespace muster::blobs::disk
