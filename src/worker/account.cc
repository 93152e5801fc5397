#include "worker/account.h"

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include <climits>
#include <vector>

#include "base/limits.h"
#include "client/text.h"
#include "muster/endpoint.h"
#include "worker/process/kernel_files.h"

namespace muster::worker {
namespace {

constexpr std::size_t kMaxEntryBytes = 64 * kKiB;

Result<Account> FindAccount(const std::string& name) {
  std::vector<char> strings(kMaxEntryBytes);
  passwd entry{};
  passwd* found = nullptr;
  ::getpwnam_r(name.c_str(), &entry, strings.data(), strings.size(), &found);
  if (const auto uid = ToNumber<uid_t>(name); found == nullptr && uid) {
    ::getpwuid_r(*uid, &entry, strings.data(), strings.size(), &found);
  }
  if (found == nullptr) {
    return Fail(Code::kNotFound,
                "--run-as {0}: there is no such account here; `useradd --system {0}` makes one",
                name);
  }
  int count = NGROUPS_MAX;
  std::vector<gid_t> groups(count);
  if (::getgrouplist(entry.pw_name, entry.pw_gid, groups.data(), &count) < 0) {
    return Fail(Code::kInvalid, "--run-as {}: it is in too many groups; name another", name);
  }
  groups.resize(count);
  return Account{.name = entry.pw_name,
                 .home = entry.pw_dir,
                 .identity = {.user = entry.pw_uid, .group = entry.pw_gid, .groups = groups}};
}

Result<> CheckShutOut(const Account& account) {
  const std::filesystem::path home = HomeDirectory();
  const std::filesystem::path card = home / "server.json";
  const Result<bool> reads = process::CanAccess(account.identity, card, R_OK);
  if (!reads) {
    return Fail(Code::kPermissionDenied,
                "--run-as {}: {}; the worker needs root's CAP_SETUID and CAP_SETGID", account.name,
                reads.error().message);
  }
  if (*reads) {
    return Fail(Code::kPermissionDenied,
                "--run-as {}: that account can read the token in {}; name an account that does "
                "not own the file, and `chmod 600` it",
                account.name, card.string());
  }
  // It could put a server.json of its own there, and be sent the worker's token.
  MUSTER_ASSIGN(const bool writes, process::CanAccess(account.identity, home, W_OK));
  if (!writes) return {};
  return Fail(Code::kPermissionDenied,
              "--run-as {}: that account can write in {}, where server.json is kept; name an "
              "account that does not own the directory, and `chmod 700` it",
              account.name, home.string());
}

}  // namespace

Result<Account> AccountToRunAs(const std::string& name) {
  MUSTER_ASSIGN(Account account, FindAccount(name));
  const uid_t user = account.identity.user;
  if (user == 0 || user == ::getuid()) {
    return Fail(Code::kInvalid,
                "--run-as {}: tasks could read the worker's token as that account; name one with "
                "no privileges, or give --trust-users instead",
                name);
  }
  if (::geteuid() != 0) {
    return Fail(Code::kPermissionDenied,
                "--run-as needs root; start the worker as root, or give --trust-users instead");
  }
  // A command shares its guardian's memory between its change of user and its exec. In any other
  // mode, that change makes the kernel refuse to let the account's processes trace it.
  if (process::ReadKernelFile("/proc/sys/fs/suid_dumpable").starts_with('1')) {
    return Fail(Code::kPermissionDenied,
                "--run-as is not safe while fs.suid_dumpable is 1; set it to 0 or 2 with sysctl");
  }
  MUSTER_TRY(CheckShutOut(account));
  return account;
}

Result<> CheckCannotReadKey(const Account& account, const std::string& key_file) {
  if (key_file.empty()) return {};
  MUSTER_ASSIGN(const bool reads, process::CanAccess(account.identity, key_file, R_OK));
  if (!reads) return {};
  return Fail(Code::kPermissionDenied,
              "--run-as {}: that account can read the worker's key in {}; name an account that "
              "does not own the file, and `chmod 600` it",
              account.name, key_file);
}

}  // namespace muster::worker
