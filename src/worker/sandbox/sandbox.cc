#include "worker/sandbox/sandbox.h"

#include <fcntl.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <ranges>

#include "base/limits.h"

namespace muster::worker {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

constexpr const char* kOwn = "/muster";
constexpr const char* kTaskDirectory = "/muster/task";
constexpr const char* kHome = "/muster/home";
constexpr const char* kResolver = "/etc/resolv.conf";

void Add(Words& words, std::initializer_list<std::string> more) { words.insert(words.end(), more); }

Result<fs::path> FindBubblewrap() {
  const char* variable = std::getenv("PATH");
  const std::string_view path = variable == nullptr ? "/usr/bin" : variable;
  for (const auto piece : std::views::split(path, ':')) {
    fs::path program = fs::path(piece.begin(), piece.end()) / "bwrap";
    if (program.is_absolute() && ::access(program.c_str(), X_OK) == 0) return program;
  }
  return Fail(Code::kNotFound,
              "--sandbox needs bubblewrap, and there is no bwrap on PATH; "
              "`apt-get install bubblewrap` installs it");
}

process::Identity Nobody() {
  constexpr uid_t kUsual = 65534;
  std::vector<char> strings(64 * kKiB);
  passwd entry{};
  passwd* found = nullptr;
  ::getpwnam_r("nobody", &entry, strings.data(), strings.size(), &found);
  if (found == nullptr || entry.pw_uid == 0) return {.user = kUsual, .group = kUsual};
  return {.user = entry.pw_uid, .group = entry.pw_gid};
}

// An init must be the very program that its guardian is, even after an upgrade replaces the file.
Result<fs::path> KeepProgram(const fs::path& directory) {
  constexpr const char* kSelf = "/proc/self/exe";
  std::error_code error;
  fs::path kept = fs::absolute(directory / "sandbox-init", error);
  ::unlink(kept.c_str());
  if (::linkat(AT_FDCWD, kSelf, AT_FDCWD, kept.c_str(), AT_SYMLINK_FOLLOW) == 0) return kept;
  if (fs::copy_file(kSelf, kept, error)) return kept;
  return Fail(Code::kInternal, "cannot write {}: {}; give the worker another work directory",
              kept.string(), error.message());
}

Words CommonOptions(const fs::path& bubblewrap, const fs::path& init, bool changes_user) {
  Words words = {bubblewrap, "--unshare-pid", "--unshare-ipc", "--unshare-uts",
                 "--unshare-cgroup-try"};
  Add(words, {"--cap-drop", "ALL"});
  // Root builds the sandbox, so no path to a mount need be open to the account. The init keeps
  // what it takes to hand the command over to that account.
  if (changes_user) {
    for (const char* power : {"CAP_SETUID", "CAP_SETGID", "CAP_CHOWN"}) {
      Add(words, {"--cap-add", power});
    }
  }
  Add(words, {"--proc", "/proc", "--dev", "/dev"});
  for (const char* path : {kOwn, "/var"}) Add(words, {"--dir", path});
  for (const char* path : {"/tmp", "/var/tmp", "/dev/shm", kHome}) {
    Add(words, {"--perms", "1777", "--tmpfs", path});
  }
  Add(words, {"--ro-bind", init, process::kSandboxInit});
  return words;
}

// Numbered otherwise than CUDA numbers cards, so CUDA_VISIBLE_DEVICES picks among them.
void AddGpus(Words& words) {
  std::error_code error;
  for (fs::directory_iterator entry("/dev", error), end; entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name.starts_with("nvidia") || name == "kfd" || name == "dri") {
      Add(words, {"--dev-bind-try", entry->path(), entry->path()});
    }
  }
}

// Under systemd, resolv.conf is a link into /run.
void AddResolver(Words& words, const View& view, const fs::path& task_directory) {
  std::error_code error;
  const fs::path target = Normal("/etc" / fs::read_symlink(kResolver, error));
  if (error || view.Shows(target) || IsWithin(task_directory, target)) return;
  AddParentsOf(target, words);
  Add(words, {"--ro-bind-try", kResolver, target});
}

struct Places {
  fs::path directory = kTaskDirectory;  // Where the task's own is mounted.
  fs::path cwd = kTaskDirectory;
};

// A sandbox that cannot be built counts against the worker, so no task's --cwd may cause that.
// Bubblewrap puts a prefix of its own before each path.
bool IsTooLongToMake(const fs::path& path) {
  const auto is_long = [](const fs::path& name) { return name.native().size() > NAME_MAX; };
  return path.native().size() > PATH_MAX - NAME_MAX || std::ranges::any_of(path, is_long);
}

Places PlacesFor(const std::string& host_cwd, const Sandbox::Room& room, const View& view) {
  if (host_cwd.empty()) return {};
  const fs::path cwd = Normal(host_cwd);
  if (room.staged) {
    return {.cwd = Normal(kTaskDirectory / cwd.lexically_relative(Normal(room.directory)))};
  }
  const auto holds_cwd = [&](const char* directory) { return IsWithin(cwd, directory); };
  if (cwd == "/" || view.Shows(cwd) || IsTooLongToMake(cwd)) return {.cwd = cwd};
  if (std::ranges::any_of(std::array{"/proc", "/dev", kOwn}, holds_cwd)) return {};
  return {.directory = cwd, .cwd = cwd};
}

Result<> TryOut(const Sandbox& sandbox, process::Runner& runner) {
  process::Launch launch{.argv = {"/bin/sh", "-c", ":"}, .time_limit = std::chrono::minutes(1)};
  sandbox.Wrap(launch, {});
  std::string said;
  const process::Exit exit = runner.Run(
      launch, {.on_output = [&](process::Stream, std::string_view text) { said += text; }});
  if (exit.cause == process::Exit::Cause::kExited && exit.exit_code == 0) return {};
  return Fail(
      Code::kPermissionDenied,
      "--sandbox cannot work here: {}; it needs bubblewrap 0.5 or later, and {}",
      said.empty() ? exit.message : said.substr(0, said.find('\n')),
      ::geteuid() == 0
          ? "root's CAP_SYS_ADMIN, which a container has only if it is privileged"
          : "user namespaces: allow them (sysctl user.max_user_namespaces, and any AppArmor "
            "or seccomp profile), or start the worker as root");
}

}  // namespace

Result<Sandbox> Sandbox::Create(const Options& options, process::Runner& runner) {
  MUSTER_ASSIGN(const fs::path bubblewrap, FindBubblewrap());
  std::vector<fs::path> hidden = options.hidden;
  hidden.push_back(options.work_directory);
  MUSTER_ASSIGN(View view, View::Create(options.mounts, hidden));
  MUSTER_ASSIGN(const fs::path init, KeepProgram(options.work_directory));
  // Even with no capabilities, uid 0 owns /etc/shadow.
  std::optional<process::Identity> identity = options.identity;
  if (!identity && ::geteuid() == 0) identity = Nobody();
  Sandbox sandbox(CommonOptions(bubblewrap, init, identity.has_value()), std::move(view), identity);
  MUSTER_TRY(TryOut(sandbox, runner));
  return sandbox;
}

Sandbox::Sandbox(Words common, View view, std::optional<process::Identity> identity)
    : common_(std::move(common)), view_(std::move(view)), identity_(std::move(identity)) {}

void Sandbox::Adjust(Environment& inherited) const {
  std::erase_if(inherited, [](const auto& variable) {
    const std::string& name = variable.first;
    return name == "TMPDIR" || name == "MUSTER_HOME" || name == "XDG_RUNTIME_DIR" ||
           (name.starts_with("XDG_") && name.ends_with("_HOME"));
  });
  inherited["HOME"] = kHome;
  inherited["PWD"] = kTaskDirectory;
  for (const char* name : {"USER", "LOGNAME"}) {
    const auto user = inherited.find(name);
    if (identity_ && user != inherited.end() && user->second == "root") user->second = "nobody";
  }
}

void Sandbox::Wrap(process::Launch& launch, const Room& room) const {
  const Places places = PlacesFor(launch.cwd, room, view_);
  Words words = common_;
  if (room.gpus) AddGpus(words);
  AddParentsOf(places.directory, words);
  // Before the view, of which a part may lie below it.
  if (room.directory.empty()) {
    Add(words, {"--perms", "0777", "--tmpfs", places.directory});
  } else {
    Add(words, {"--bind", room.directory, places.directory});
  }
  view_.Describe(words);
  if (room.network) {
    AddResolver(words, view_, places.directory);
  } else {
    Add(words, {"--unshare-net"});
  }
  Add(words, {"--remount-ro", "/"});

  std::ranges::replace(launch.env, "PWD=" + launch.cwd, "PWD=" + places.cwd.string());
  launch.cwd = places.cwd;
  launch.identity = identity_;
  launch.sandbox = std::move(words);
}

}  // namespace muster::worker
