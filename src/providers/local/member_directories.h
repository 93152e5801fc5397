#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "providers/provider.h"

namespace muster::providers {

// Each member's files are in STATE/PARTITION/PROVIDER/MEMBER. When it is gone they move to
// STATE/PARTITION/gone/MEMBER, where the latest are kept for their logs.
class MemberDirectories {
 public:
  static constexpr std::size_t kGoneKept = 100;

  MemberDirectories(const std::filesystem::path& state_directory, const std::string& partition,
                    std::string_view provider);

  // It may not exist yet.
  [[nodiscard]] std::filesystem::path Of(const std::string& member) const;
  // The members of this fleet that have a directory but no record, as after a repair.
  [[nodiscard]] std::vector<std::string> Strays(const Wanted& wanted) const;

  void MarkGone(const std::string& member);
  [[nodiscard]] bool IsGone(const std::string& member) const;
  // Costs nothing unless a member has gone since the last time.
  void Prune();

 private:
  std::filesystem::path present_;
  std::filesystem::path gone_;
  bool has_grown_ = false;
};

}  // namespace muster::providers
