#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "base/file.h"

namespace muster::worker {

// One output stream of a task, kept until the server has it. Past its cap it keeps the beginning
// and the end, with a line between them that says how much was cut. What Read has once given never
// changes, so it can be sent while the task runs.
class Capture {
 public:
  // Output beyond the first few kilobytes goes to a nameless file in `scratch`.
  Capture(std::uint64_t cap, std::filesystem::path scratch);

  // Fails, having taken nothing, if the file cannot be written.
  Result<> Append(std::string_view data);
  // Gives up on the file: what follows is cut, but for its end.
  void CutHere() { head_limit_ = head_size_; }
  void Close();

  // Readable so far. The end becomes readable on Close.
  [[nodiscard]] std::uint64_t size() const { return head_size_ + (closed_ ? tail_.size() : 0); }
  [[nodiscard]] bool closed() const { return closed_; }
  // May give fewer bytes than there are.
  [[nodiscard]] Result<std::string> Read(std::uint64_t offset, std::size_t most) const;

 private:
  Result<> AppendToHead(std::string_view data);
  void TrimTail();

  const std::filesystem::path scratch_;
  const std::size_t tail_limit_;
  std::uint64_t head_limit_;
  std::uint64_t head_size_ = 0;
  std::string front_;  // The head begins here, and goes on in the file.
  Fd file_;
  std::string tail_;
  std::uint64_t cut_ = 0;
  bool closed_ = false;
};

}  // namespace muster::worker
