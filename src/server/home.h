#pragma once

#include <filesystem>
#include <string>

#include "base/file.h"
#include "server/server.h"
#include "store/catalog.h"
#include "store/membership.h"

namespace muster::server {

// Attempt ids begin at the time, so that a new store repeats none that a worker has seen.
AttemptId FirstAttemptOfNewStore();

// What server.json tells clients and workers on this machine.
struct Card {
  std::string grpc;
  std::string http;
  std::string token;
};

// Where a server keeps its store and its blobs. Paths are absolute.
struct Places {
  static Result<Places> Of(const Options& options);

  std::filesystem::path home;
  std::filesystem::path database;  // SQLite's. Empty for PostgreSQL.
  std::string postgres_url;        // It may hold a password.
  std::string blobs;               // A directory, or "s3://...".

  // It exists once the SQLite store has been migrated.
  [[nodiscard]] std::string MigrationNotice() const { return database.string() + "-migrated"; }
  // `server` is for PostgreSQL: nobody, unless this process is to serve.
  [[nodiscard]] Result<std::unique_ptr<store::Catalog>> OpenCatalog(store::ServerId server) const;
  // As the last server left it; in a new home, only a new token.
  [[nodiscard]] Result<Card> ReadCard() const;
};

// A server's directory and any SQLite store, locked against other servers for as long as this
// lives.
class Home {
 public:
  static Result<Home> Claim(const Options& options);

  [[nodiscard]] const Places& places() const { return places_; }
  [[nodiscard]] Result<> WriteCard(const Card& card) const;

 private:
  Places places_;
  Fd home_lock_;
  Fd store_lock_;
};

}  // namespace muster::server
