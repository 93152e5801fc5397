#include "server/home.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>
#include <thread>

#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "base/random.h"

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

Result<Home> Home::Claim(const Options& options) {
  if (!options.store.empty() &&
      (!options.store.starts_with(kSqliteScheme) || options.store == kSqliteScheme)) {
    return Fail(Code::kInvalid, "--store must be sqlite:PATH");
  }
  if (options.blobs.contains("://")) return Fail(Code::kInvalid, "--blobs must be a directory");
  Home home;
  home.directory_ = fs::absolute(options.home);
  home.database_ = options.store.empty() ? home.directory_ / "muster.db"
                                         : fs::absolute(options.store.substr(kSqliteScheme.size()));
  home.blobs_ = options.blobs.empty() ? home.directory_ / "blobs" : fs::absolute(options.blobs);

  MUSTER_TRY(MakeDirectories(home.directory_));
  MUSTER_ASSIGN(home.home_lock_,
                Lock(home.directory_ / "lock", home.directory_, "set another MUSTER_HOME"));
  MUSTER_TRY(MakeDirectories(home.database_.parent_path()));
  MUSTER_ASSIGN(home.store_lock_,
                Lock(home.database_.string() + "-lock", home.database_, "name another --store"));
  return home;
}

Result<Card> Home::ReadCard() const {
  const fs::path path = directory_ / "server.json";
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
  return ReplaceFile(directory_ / "server.json", json.dump() + "\n");
}

}  // namespace muster::server
