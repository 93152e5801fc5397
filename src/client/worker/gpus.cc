#include "client/worker/gpus.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <optional>
#include <thread>

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/limits.h"
#include "base/units.h"
#include "client/text.h"

namespace muster::client {
namespace {

constexpr std::size_t kMaxListingBytes = 1 * kMiB;
constexpr auto kBrands = std::to_array<std::string_view>({"NVIDIA", "Tesla", "GeForce", "Quadro"});

// "NVIDIA A100-SXM4-80GB" is "A100", and "NVIDIA GeForce RTX 3080 Ti" is "RTX-3080-Ti".
std::string ShortModel(const std::string& name) {
  std::vector<std::string> words = absl::StrSplit(name, absl::ByAnyChar(" -"), absl::SkipEmpty());
  std::erase_if(words, [](const auto& word) { return std::ranges::count(kBrands, word) > 0; });
  if (!words.empty() && std::ranges::any_of(words.front(), absl::ascii_isdigit)) words.resize(1);
  return Printable(absl::StrJoin(words, "-"));
}

// Empty unless the text has both.
std::string Between(std::string_view text, std::string_view before, std::string_view after) {
  const std::size_t start = text.find(before);
  if (start == std::string_view::npos) return "";
  text.remove_prefix(start + before.size());
  return text.contains(after) ? std::string(text.substr(0, text.find(after))) : "";
}

// In a process group of its own. kNotFound if there is no such program.
Result<pid_t> SpawnLister(const Fd& output) {
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, output.get(), STDERR_FILENO);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  std::string program = "nvidia-smi";
  std::string flag = "-L";
  const std::array<char*, 3> argv = {program.data(), flag.data(), nullptr};
  pid_t pid = 0;
  const int error = ::posix_spawnp(&pid, argv[0], &actions, &attributes, argv.data(), environ);
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  if (error == 0) return pid;
  errno = error;
  return FailErrno("run nvidia-smi");
}

// Nothing if the pipe is still open at the deadline.
std::optional<std::string> ReadToEnd(const Fd& pipe, MonoTime deadline) {
  std::string text;
  std::array<char, 4 * kKiB> buffer;
  while (MonoNow() < deadline && text.size() < kMaxListingBytes) {
    pollfd readable{.fd = pipe.get(), .events = POLLIN};
    const auto wait = static_cast<int>(ToMillis(std::max(deadline - MonoNow(), Duration(0))));
    if (::poll(&readable, 1, wait + 1) <= 0) continue;
    const ssize_t count = TEMP_FAILURE_RETRY(::read(pipe.get(), buffer.data(), buffer.size()));
    if (count <= 0) return text;
    text.append(buffer.data(), count);
  }
  return std::nullopt;
}

Result<std::string> RunLister(Duration patience) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return FailErrno("make a pipe");
  const Fd output(ends[0]);
  const Result<pid_t> pid = SpawnLister(Fd(ends[1]));
  if (!pid) return std::unexpected(pid.error());
  std::optional<std::string> listing = ReadToEnd(output, MonoNow() + patience);
  ::kill(-*pid, SIGKILL);
  const auto reap = [child = *pid] { TEMP_FAILURE_RETRY(::waitpid(child, nullptr, 0)); };
  if (listing) {
    reap();
    return *std::move(listing);
  }
  // A process that is stuck in a driver outlives even SIGKILL.
  std::thread(reap).detach();
  return Fail(Code::kTimedOut, "nvidia-smi did not answer in {}", FormatDuration(patience));
}

const Card* FindCard(const std::vector<Card>& cards, const std::string& entry) {
  if (const auto index = ToNumber<std::size_t>(entry)) {
    return *index < cards.size() ? &cards[*index] : nullptr;
  }
  const auto found = std::ranges::find_if(cards, [&](const Card& card) {
    return std::ranges::any_of(card.uuids,
                               [&](const auto& uuid) { return uuid.starts_with(entry); });
  });
  return found == cards.end() ? nullptr : &*found;
}

}  // namespace

Result<std::vector<Card>> DetectCards(Duration patience) {
  const Result<std::string> listing = RunLister(patience);
  if (!listing && listing.error().code == Code::kNotFound) return {};
  if (!listing) return std::unexpected(listing.error());
  std::vector<Card> cards = ParseCards(*listing);
  if (!cards.empty() || listing->empty()) return cards;
  return Fail(Code::kInternal, "nvidia-smi says '{}'",
              Printable(listing->substr(0, listing->find('\n'))));
}

// GPU 0: NVIDIA H100 80GB HBM3 (UUID: GPU-5d5b...)
//   MIG 1g.10gb     Device  0: (UUID: MIG-c6d4...)
std::vector<Card> ParseCards(std::string_view listing) {
  std::vector<Card> cards;
  const std::vector<std::string> lines = absl::StrSplit(std::string(listing), '\n');
  for (const std::string& line : lines) {
    std::string uuid = Between(line, "(UUID: ", ")");
    if (uuid.empty()) continue;
    if (line.starts_with("GPU ")) cards.push_back({.model = ShortModel(Between(line, ": ", " ("))});
    if (!cards.empty()) cards.back().uuids.push_back(std::move(uuid));
  }
  return cards;
}

std::vector<std::string> SplitDevices(std::string_view visible) {
  return absl::StrSplit(std::string(visible), absl::ByAnyChar(", "), absl::SkipEmpty());
}

std::vector<Card> VisibleCards(const std::vector<Card>& cards, std::string_view visible) {
  std::vector<Card> chosen;
  for (const std::string& entry : SplitDevices(visible)) {
    const Card* card = FindCard(cards, entry);
    if (card == nullptr) break;
    chosen.push_back(*card);
  }
  return chosen;
}

}  // namespace muster::client
