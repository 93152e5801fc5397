#include "worker/capture.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/limits.h"

namespace muster::worker {
namespace {

constexpr std::size_t kFrontBytes = 64 * kKiB;
constexpr std::uint64_t kLongestTailBytes = 1 * kMiB;

Result<Fd> OpenNamelessFile(const std::filesystem::path& directory) {
  std::string path = directory / "muster-output-XXXXXX";
  Fd file(::mkostemp(path.data(), O_CLOEXEC));
  if (!file) return FailErrno("create a file in " + directory.string());
  ::unlink(path.c_str());
  return file;
}

}  // namespace

Capture::Capture(std::uint64_t cap, std::filesystem::path scratch)
    : scratch_(std::move(scratch)),
      tail_limit_(std::min(cap / 2, kLongestTailBytes)),
      head_limit_(cap - tail_limit_) {}

Result<> Capture::Append(std::string_view data) {
  const std::string_view for_head = data.substr(0, head_limit_ - head_size_);
  MUSTER_TRY(AppendToHead(for_head));
  tail_ += data.substr(for_head.size());
  if (tail_.size() > 2 * tail_limit_) TrimTail();
  return {};
}

Result<> Capture::AppendToHead(std::string_view data) {
  if (data.empty()) return {};
  if (!file_ && head_size_ + data.size() <= kFrontBytes) {
    front_ += data;
  } else {
    if (!file_) {
      MUSTER_ASSIGN(file_, OpenNamelessFile(scratch_));
    }
    MUSTER_TRY(WriteAt(file_, head_size_ - front_.size(), data));
  }
  head_size_ += data.size();
  return {};
}

void Capture::TrimTail() {
  const std::size_t excess = tail_.size() - std::min(tail_.size(), tail_limit_);
  tail_.erase(0, excess);
  cut_ += excess;
}

void Capture::Close() {
  TrimTail();
  if (cut_ > 0) tail_.insert(0, fmt::format("\n[muster: {} bytes cut here]\n", cut_));
  closed_ = true;
}

Result<std::string> Capture::Read(std::uint64_t offset, std::size_t most) const {
  if (offset >= size()) return "";
  if (offset < front_.size()) return front_.substr(offset, most);
  if (offset >= head_size_) return tail_.substr(offset - head_size_, most);
  return ReadAt(file_, offset - front_.size(), std::min<std::uint64_t>(most, head_size_ - offset));
}

}  // namespace muster::worker
