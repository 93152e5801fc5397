#pragma once

#include <arpa/inet.h>
#include <sys/socket.h>

#include <array>
#include <deque>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "base/file.h"

namespace muster {

// HTTP on loopback, one connection at a time. It gives the answers that it was told to, in order.
class ScriptedServer {
 public:
  struct Answer {
    std::string bytes;
    bool hangs_up = false;
  };
  struct Asked {
    std::string head;
    std::string body;
    int connection = 0;

    // "METHOD TARGET"
    [[nodiscard]] std::string Line() const { return head.substr(0, head.find(" HTTP/1.1")); }
  };

  static Answer Reply(int status, const std::string& body = "", const std::string& headers = "") {
    return {fmt::format("HTTP/1.1 {} Any\r\nContent-Length: {}\r\n{}\r\n{}", status, body.size(),
                        headers, body)};
  }
  static Answer HangUp() { return {.hangs_up = true}; }
  static Answer Silence() { return {}; }

  ScriptedServer() {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* const any = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    MUSTER_CHECK(::bind(listener_.get(), any, size) == 0 && ::listen(listener_.get(), 8) == 0 &&
                 ::getsockname(listener_.get(), any, &size) == 0);
    url_ = fmt::format("http://127.0.0.1:{}", ntohs(address.sin_port));
    thread_ = std::jthread([this] {
      for (int number = 1; const Fd peer{::accept(listener_.get(), nullptr, nullptr)}; ++number)
        Serve(peer, number);
    });
  }
  // Its clients must be gone.
  ~ScriptedServer() { ::shutdown(listener_.get(), SHUT_RDWR); }

  [[nodiscard]] const std::string& url() const { return url_; }
  // It forgets what it was asked before. When these are used up, it answers 418.
  void Script(std::deque<Answer> answers) {
    const std::scoped_lock lock(mutex_);
    answers_ = std::move(answers);
    asked_.clear();
  }
  std::vector<Asked> asked() {
    const std::scoped_lock lock(mutex_);
    return asked_;
  }

 private:
  static bool Receive(const Fd& peer, std::string& text) {
    std::array<char, 65536> buffer{};
    const ssize_t count = ::recv(peer.get(), buffer.data(), buffer.size(), 0);
    if (count > 0) text.append(buffer.data(), count);
    return count > 0;
  }

  void Serve(const Fd& peer, int connection) {
    for (std::string text;; text.clear()) {
      while (!text.contains("\r\n\r\n")) {
        if (!Receive(peer, text)) return;
      }
      const std::string head = text.substr(0, text.find("\r\n\r\n") + 4);
      const std::size_t field = head.find("Content-Length: ");
      const std::size_t size = field == head.npos ? 0 : std::stoul(head.substr(field + 16));
      while (text.size() < head.size() + size) {
        if (!Receive(peer, text)) return;
      }
      const Answer answer = Take({head, text.substr(head.size()), connection});
      ::send(peer.get(), answer.bytes.data(), answer.bytes.size(), MSG_NOSIGNAL);
      if (answer.hangs_up) return;
    }
  }

  Answer Take(Asked asked) {
    const std::scoped_lock lock(mutex_);
    asked_.push_back(std::move(asked));
    if (answers_.empty()) return Reply(418);
    Answer answer = std::move(answers_.front());
    answers_.pop_front();
    return answer;
  }

  const Fd listener_{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  std::string url_;
  std::mutex mutex_;
  std::deque<Answer> answers_;
  std::vector<Asked> asked_;
  std::jthread thread_;
};

}  // namespace muster
