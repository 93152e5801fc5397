#include "server/home.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>
#include <thread>

#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "base/random.h"
#include "store/postgres/postgres_store.h"
#include "store/sqlite/sqlite_store.h"

namespace muster::server {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr std::string_view kSqliteScheme = "sqlite:";
// A server that was just killed holds its lock until the kernel has finished with it.
constexpr Duration kLockPatience = 1s;

// The kernel releases the lock however the process ends, so there is never a stale one.
Result<Fd> Lock(const fs::path& lock, const fs::path& subject, std::string_view cure) {
  MUSTER_ASSIGN(Fd file, OpenFile(lock, O_RDWR | O_CREAT));
  const MonoTime deadline = MonoNow() + kLockPatience;
  while (::flock(file.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return FailErrno("lock " + lock.string());
    if (MonoNow() > deadline) {
      return Fail(Code::kAlreadyExists, "a server is already running on {}; stop it, or {}",
                  subject.string(), cure);
    }
    std::this_thread::sleep_for(10ms);
  }
  return file;
}

}  // namespace

AttemptId FirstAttemptOfNewStore() {
  return static_cast<AttemptId>(WallNow().time_since_epoch().count());
}

Result<Places> Places::Of(const Options& options) {
  Places places{.home = fs::absolute(options.home)};
  if (store::postgres::IsUrl(options.store)) {
    places.postgres_url = options.store;
  } else if (options.store.empty()) {
    places.database = places.home / "muster.db";
  } else if (options.store.starts_with(kSqliteScheme) && options.store != kSqliteScheme) {
    places.database = fs::absolute(options.store.substr(kSqliteScheme.size()));
  } else {
    return Fail(Code::kInvalid, "--store must be sqlite:PATH or postgresql://...");
  }
  if (options.blobs.starts_with("s3://")) {
    places.blobs = options.blobs;
  } else if (options.blobs.contains("://")) {
    return Fail(Code::kInvalid, "--blobs must be a directory or s3://BUCKET/PREFIX");
  } else {
    places.blobs = options.blobs.empty() ? places.home / "blobs" : fs::absolute(options.blobs);
  }
  return places;
}

Result<std::unique_ptr<store::Catalog>> Places::OpenCatalog(store::ServerId server) const {
  const AttemptId first_attempt = FirstAttemptOfNewStore();
  if (postgres_url.empty() && fs::exists(MigrationNotice())) {
    return Fail(Code::kConflict,
                "{} was migrated, so its waiting work would run twice; give the new --store and "
                "--blobs, or delete {} to go back",
                database.string(), MigrationNotice());
  }
  if (postgres_url.empty())
    return store::sqlite::OpenCatalog({.path = database, .first_attempt = first_attempt});
  return store::postgres::OpenCatalog(
      {.url = postgres_url, .first_attempt = first_attempt, .server = server});
}

Result<Home> Home::Claim(const Options& options) {
  Home home;
  MUSTER_ASSIGN(home.places_, Places::Of(options));
  const Places& places = home.places_;
  MUSTER_TRY(MakeDirectories(places.home));
  MUSTER_ASSIGN(home.home_lock_,
                Lock(places.home / "lock", places.home, "set another MUSTER_HOME"));
  if (places.database.empty()) return home;
  MUSTER_TRY(MakeDirectories(places.database.parent_path()));
  MUSTER_ASSIGN(home.store_lock_,
                Lock(places.database.string() + "-lock", places.database, "name another --store"));
  return home;
}

Result<Card> Places::ReadCard() const {
  const fs::path path = home / "server.json";
  const Result<std::string> text = ReadFile(path);
  if (!text && text.error().code == Code::kNotFound) return Card{.token = RandomToken()};
  if (!text) return std::unexpected(text.error());
  try {
    const nlohmann::json json = nlohmann::json::parse(*text);
    Card card{
        .grpc = json.value("grpc", ""), .http = json.value("http", ""), .token = json.at("token")};
    if (!card.token.empty()) return card;
    return Fail(Code::kInvalid, "{} has an empty token; delete the file to get a new one",
                path.string());
  } catch (const nlohmann::json::exception& error) {
    return Fail(Code::kInvalid, "{} cannot be read ({}); mend it, or delete it to get a new token",
                path.string(), error.what());
  }
}

Result<> Home::WriteCard(const Card& card) const {
  const nlohmann::json json = {{"grpc", card.grpc}, {"http", card.http}, {"token", card.token}};
  return ReplaceFile(places_.home / "server.json", json.dump() + "\n");
}

}  // namespace muster::server
