#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

#include "base/result.h"

namespace muster {

// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int number) : number_(number) {}
  Fd(Fd&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Fd& operator=(Fd other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Fd();

  [[nodiscard]] int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_ = -1;
};

// open(2), closed on exec. A file that it creates is private to its owner.
Result<Fd> OpenFile(const std::filesystem::path& path, int flags);
Result<std::uint64_t> FileSize(const Fd& file);
// Returns fewer than `size` bytes only at the end of the file.
Result<std::string> ReadAt(const Fd& file, std::uint64_t offset, std::size_t size);
Result<> WriteAt(const Fd& file, std::uint64_t offset, std::string_view data);

Result<std::string> ReadFile(const std::filesystem::path& path);
// Durably and atomically: a reader sees the old contents or the new.
Result<> ReplaceFile(const std::filesystem::path& path, std::string_view contents);
// Creates any that are missing; the last is private to its owner.
Result<> MakeDirectories(const std::filesystem::path& path);
// Makes a file's contents, or a directory's entries, durable.
Result<> SyncPath(const std::filesystem::path& path);

}  // namespace muster
