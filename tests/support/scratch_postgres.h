#pragma once

#include <array>
#include <cstdio>
#include <filesystem>
#include <string>

#include "support/scratch.h"

namespace muster {

// A real PostgreSQL with nothing in it, for as long as this lives.
class ScratchPostgres {
 public:
  ScratchPostgres() {
    // Under root it runs as another user.
    std::filesystem::permissions(scratch_.path(), std::filesystem::perms::others_exec,
                                 std::filesystem::perm_options::add);
    Start();
  }
  ScratchPostgres(const ScratchPostgres&) = delete;
  ScratchPostgres& operator=(const ScratchPostgres&) = delete;
  ~ScratchPostgres() { Kill(); }

  [[nodiscard]] const std::string& url() const { return url_; }
  void Start() {
    url_ = Tell("start");
    is_running_ = true;
  }
  void Kill() {
    if (std::exchange(is_running_, false)) std::ignore = Tell("kill");
  }

 private:
  // Returns the line that it prints.
  [[nodiscard]] std::string Tell(const char* action) const {
    const std::filesystem::path tool =
        std::filesystem::path(MUSTER_CHECKOUT) / "tools" / "scratch-postgres";
    const std::string command =
        fmt::format("'{}' {} '{}'", tool.string(), action, (scratch_ / "data").string());
    FILE* output = ::popen(command.c_str(), "r");  // NOLINT(cert-env33-c)
    MUSTER_CHECK(output != nullptr);
    std::array<char, 256> line{};
    std::ignore = std::fgets(line.data(), line.size(), output);
    MUSTER_CHECK(::pclose(output) == 0);
    const std::string text = line.data();
    return text.substr(0, text.find('\n'));
  }

  const Scratch scratch_;
  std::string url_;
  bool is_running_ = false;
};

}  // namespace muster
