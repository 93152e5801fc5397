#pragma once

#include <filesystem>
#include <string>

#include "base/file.h"
#include "server/server.h"

namespace muster::server {

// What server.json tells clients and workers on this machine.
struct Card {
  std::string grpc;
  std::string http;
  std::string token;
};

// A server's directory and store, locked against other servers for as long as this lives.
class Home {
 public:
  static Result<Home> Claim(const Options& options);

  [[nodiscard]] const std::filesystem::path& directory() const { return directory_; }
  [[nodiscard]] const std::filesystem::path& database() const { return database_; }
  [[nodiscard]] const std::filesystem::path& blobs() const { return blobs_; }

  // As the last server left it; in a new home, only a new token.
  [[nodiscard]] Result<Card> ReadCard() const;
  [[nodiscard]] Result<> WriteCard(const Card& card) const;

 private:
  std::filesystem::path directory_;
  std::filesystem::path database_;
  std::filesystem::path blobs_;
  Fd home_lock_;
  Fd store_lock_;
};

}  // namespace muster::server
