#include "providers/kubernetes/plugin.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <ctime>
#include <thread>

#include <absl/strings/escaping.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/limits.h"
#include "providers/kubernetes/json.h"

namespace muster::providers::kubernetes {
namespace {

using namespace std::chrono_literals;

constexpr auto kTimeLimit = 60s;
constexpr auto kPollInterval = 10ms;

std::vector<std::string> EnvironmentFor(const Plugin& plugin, const Peer& cluster) {
  Json request = {{"apiVersion", plugin.api_version}, {"kind", "ExecCredential"}};
  request["spec"]["interactive"] = false;
  if (plugin.wants_cluster) {
    request["spec"]["cluster"] = {{"server", cluster.url},
                                  {"tls-server-name", cluster.certified_name},
                                  {"insecure-skip-tls-verify", cluster.skips_verification},
                                  {"certificate-authority-data", absl::Base64Escape(cluster.ca)}};
  }
  std::map<std::string, std::string> own = plugin.env;
  own["KUBERNETES_EXEC_INFO"] = Print(request);

  std::vector<std::string> entries;
  for (char** inherited = environ; *inherited != nullptr; ++inherited) {
    const std::string entry = *inherited;
    if (!own.contains(entry.substr(0, entry.find('=')))) entries.push_back(entry);
  }
  for (const auto& [name, value] : own) entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

std::vector<char*> PointersTo(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();
  return pointers;
}

// In a process group of its own, and free of the server's descriptors and blocked signals.
Result<pid_t> Start(std::vector<std::string> command, std::vector<std::string> environment,
                    const Fd& output) {
  posix_spawn_file_actions_t files;
  ::posix_spawn_file_actions_init(&files);
  ::posix_spawn_file_actions_adddup2(&files, output.get(), STDOUT_FILENO);
  ::posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  ::posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
  pid_t pid = 0;
  const int error = ::posix_spawnp(&pid, command.front().c_str(), &files, &attributes,
                                   PointersTo(command).data(), PointersTo(environment).data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&files);
  if (error == 0) return pid;
  errno = error;
  return FailErrno("run the credential plugin " + command.front());
}

// Its wait status, or nothing if it had to be killed.
std::optional<int> Await(pid_t pid, const std::stop_token& stop) {
  const MonoTime deadline = MonoNow() + kTimeLimit;
  int status = 0;
  while (::waitpid(pid, &status, WNOHANG) == 0) {
    if (stop.stop_requested() || MonoNow() > deadline) {
      ::kill(-pid, SIGKILL);
      ::waitpid(pid, nullptr, 0);
      return std::nullopt;
    }
    std::this_thread::sleep_for(kPollInterval);
  }
  return status;
}

// RFC 3339, to the second.
std::optional<WallTime> ParseTime(const std::string& text) {
  std::tm parts{};
  const char* rest = ::strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (rest == nullptr) return std::nullopt;
  while (*rest == '.' || (*rest >= '0' && *rest <= '9')) ++rest;
  if (::strptime(rest, "%z", &parts) == nullptr) return std::nullopt;
  const std::chrono::seconds offset(parts.tm_gmtoff);
  return WallTime(std::chrono::seconds(::timegm(&parts)) - offset);
}

}  // namespace

Result<Grant> RunPlugin(const Plugin& plugin, const Peer& cluster, const std::stop_token& stop) {
  const std::string& program = plugin.command.front();
  const Fd output(::memfd_create("credentials", MFD_CLOEXEC));
  if (!output) return FailErrno("keep the output of " + program);
  MUSTER_ASSIGN(const pid_t pid, Start(plugin.command, EnvironmentFor(plugin, cluster), output));
  if (const std::optional<int> status = Await(pid, stop); status != 0) {
    return Fail(Code::kUnauthenticated, "the credential plugin {} {}: see the server's stderr",
                program, status ? "failed" : "did not finish");
  }
  MUSTER_ASSIGN(const std::string printed, ReadAt(output, 0, kMiB));
  const Json answer = Parse(printed);
  Grant grant{.token = TextAt(answer, "status", "token"),
              .client_certificate = TextAt(answer, "status", "clientCertificateData"),
              .client_key = TextAt(answer, "status", "clientKeyData"),
              .expires_at = ParseTime(TextAt(answer, "status", "expirationTimestamp"))};
  if (grant.token.empty() && grant.client_certificate.empty()) {
    return Fail(Code::kUnauthenticated,
                "the credential plugin {} printed no ExecCredential with a token or a certificate",
                program);
  }
  return grant;
}

}  // namespace muster::providers::kubernetes
