#include "scratch_pool.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "base/file.h"

namespace muster::bench {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

sigset_t ReasonsToStop() {
  sigset_t signals;
  ::sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGCHLD}) ::sigaddset(&signals, signal);
  return signals;
}

[[noreturn]] void BecomeChild(pid_t parent, const Fd& log, char* const* argv) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  const sigset_t signals = ReasonsToStop();
  ::sigprocmask(SIG_UNBLOCK, &signals, nullptr);
  ::dup2(log.get(), STDOUT_FILENO);
  ::dup2(log.get(), STDERR_FILENO);
  if (::getppid() == parent) ::execv(argv[0], argv);
  ::_exit(127);
}

}  // namespace

ScratchPool::ScratchPool() {
  const sigset_t signals = ReasonsToStop();
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  signal_watcher_ = std::jthread([this, signals] {
    siginfo_t cause{};
    while (::sigwaitinfo(&signals, &cause) < 0 ||
           (cause.si_signo == SIGCHLD && cause.si_pid == killed_)) {
    }
    stop_.request_stop();
  });
}

ScratchPool::~ScratchPool() {
  ::pthread_kill(signal_watcher_.native_handle(), SIGCHLD);
  for (const pid_t child : children_) ::kill(child, SIGKILL);
  for (const pid_t child : children_) ::waitpid(child, nullptr, 0);
  std::error_code ignored;
  if (!home_.empty()) fs::remove_all(home_, ignored);
}

Result<> ScratchPool::KillServer() {
  killed_ = server();
  children_.erase(children_.begin());
  if (::kill(killed_, SIGKILL) != 0 || ::waitpid(killed_, nullptr, 0) < 0)
    return FailErrno("kill the server");
  return {};
}

Result<> ScratchPool::StartServer() {
  MUSTER_TRY(Spawn(server_));
  std::swap(children_.front(), children_.back());
  return {};
}

Result<Client> ScratchPool::Start(const CommandLine& worker, const CommandLine& server_flags) {
  MUSTER_TRY(MakeHome());
  server_ = {"muster", "server", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"};
  if (const char* store = std::getenv("MUSTER_BENCH_STORE"))
    server_.insert(server_.end(), {"--store", store});
  server_.insert(server_.end(), server_flags.begin(), server_flags.end());
  MUSTER_TRY(StartServer());
  MUSTER_TRY(Spawn(worker));
  Client client({.first_patience = 1min, .stop = stop_.get_token()});
  for (;; std::this_thread::sleep_for(10ms)) {
    MUSTER_ASSIGN(const v1::ListWorkersResponse joined, client.ListWorkers({}));
    if (!joined.workers().empty()) return client;
  }
}

std::string ScratchPool::ReadLog() const {
  return home_.empty() ? "" : ReadFile(home_ / "log").value_or("");
}

// All three processes then find each other through the home, and can reach no other pool.
Result<> ScratchPool::MakeHome() {
  std::error_code error;
  std::string path = fs::temp_directory_path(error) / "muster-bench-XXXXXX";
  if (error) return Fail(Code::kInvalid, "TMPDIR cannot be used: {}", error.message());
  if (::mkdtemp(path.data()) == nullptr) return FailErrno("create " + path);
  home_ = path;
  ::setenv("MUSTER_HOME", home_.c_str(), /*replace=*/1);
  for (const char* name : {"MUSTER_SERVER", "MUSTER_TOKEN", "MUSTER_TLS_CA",
                           "MUSTER_TLS_CLIENT_CERT", "MUSTER_TLS_CLIENT_KEY", "MUSTER_PARTITION"}) {
    ::unsetenv(name);
  }
  return {};
}

Result<> ScratchPool::Spawn(CommandLine command) {
  std::string& program = command.front();
  program = fs::read_symlink("/proc/self/exe").replace_filename(program);
  if (::access(program.c_str(), X_OK) != 0) return FailErrno("run " + program);
  std::vector<char*> argv;
  for (std::string& argument : command) argv.push_back(argument.data());
  argv.push_back(nullptr);

  MUSTER_ASSIGN(const Fd log, OpenFile(home_ / "log", O_WRONLY | O_CREAT | O_APPEND));
  const pid_t parent = ::getpid();
  const pid_t child = ::fork();
  if (child < 0) return FailErrno("start " + program);
  if (child == 0) BecomeChild(parent, log, argv.data());
  children_.push_back(child);
  return {};
}

}  // namespace muster::bench
