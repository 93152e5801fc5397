#include "worker/staging/site.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <tuple>

#include "base/log.h"
#include "base/random.h"
#include "worker/staging/contents.h"
#include "worker/staging/folders.h"

namespace muster::staging {
namespace {

constexpr std::size_t kLongestBacklog = 16;

}  // namespace

Site::Site(WorkDirectory directory, std::int64_t cache_bytes,
           std::optional<process::Identity> owner)
    : directory_(std::move(directory)),
      owner_(std::move(owner)),
      stamps_every_write_(StampsEveryWrite(directory_.cache)),
      cache_(directory_.cache, cache_bytes) {
  for (std::string& name : ListFolder(directory_.tasks).value_or(std::vector<std::string>()))
    litter_.push_back({.name = std::move(name)});
  sweeper_ = std::thread([this] { Sweep(); });
}

Site::~Site() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  changed_.notify_one();
  sweeper_.join();
}

void Site::Discard(Litter litter) {
  const std::scoped_lock lock(mutex_);
  litter_.push_back(std::move(litter));
  changed_.notify_one();
}

void Site::ClearBacklog(std::size_t most, const Effort& effort) {
  std::unique_lock lock(mutex_);
  while (litter_.size() > most && !effort.is_stopped())
    ClearOne(lock, [&] { std::ignore = effort.Step(); });
}

void Site::Sweep() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return closing_ || !litter_.empty(); });
    if (litter_.empty()) return;
    ClearOne(lock, nullptr);
  }
}

void Site::ClearOne(std::unique_lock<std::mutex>& lock, const std::function<void()>& on_step) {
  Litter litter = std::move(litter_.front());
  litter_.pop_front();
  lock.unlock();
  // First, since removing a link moves the ctime too.
  for (const FileCache::CopyPtr& loan : litter.loans) {
    if (!litter.was_exposed) break;
    if (Seal::Of(loan->folder, loan->name()) != loan->seal) cache_.Drop(loan);
    if (!litter.seals_tell) loan->is_sound = false;
  }
  if (const Result<> removed = RemoveTree(directory_.tasks, litter.name, on_step); !removed) {
    Warn("{} is left behind: {}", (directory_.path / "tasks" / litter.name).string(),
         removed.error().message);
  }
  for (const FileCache::CopyPtr& loan : std::exchange(litter.loans, {})) {
    loan->seal = Seal::Of(loan->folder, loan->name());
    if (loan->seal.links != 1) cache_.Drop(loan);
    cache_.GiveBack(loan);
  }
  cache_.Trim();
  lock.lock();
}

TaskDirectory::TaskDirectory(std::shared_ptr<Site> site, std::string name)
    : site_(std::move(site)), litter_{.name = std::move(name)} {}

Result<std::unique_ptr<TaskDirectory>> TaskDirectory::Create(std::shared_ptr<Site> site,
                                                             const Effort& effort) {
  site->ClearBacklog(kLongestBacklog, effort);
  const int parent = site->directory().tasks.get();
  const std::string name = fmt::format("{:016x}", RandomNumber());
  auto directory = std::make_unique<TaskDirectory>(std::move(site), name);
  const std::string path = directory->path();
  if (::mkdirat(parent, name.c_str(), S_IRWXU) != 0) return FailToMake(path);
  directory->fd_ = OpenFolder(parent, name);
  if (!directory->fd_) return FailToMake(path);
  return directory;
}

Result<> TaskDirectory::Give(const std::string& path) const {
  const std::optional<process::Identity>& owner = site_->owner();
  if (!owner ||
      ::fchownat(fd_.get(), path.c_str(), owner->user, owner->group, AT_SYMLINK_NOFOLLOW) == 0)
    return {};
  return FailToMake(path);
}

Result<> TaskDirectory::HandOver() {
  std::int64_t latest = 0;
  for (const FileCache::CopyPtr& loan : litter_.loans) {
    loan->seal = Seal::Of(loan->folder, loan->name());
    latest = std::max(latest, loan->seal.changed_ns);
  }
  litter_.was_exposed = true;
  litter_.seals_tell =
      !litter_.loans.empty() && site_->stamps_every_write() && AwaitLaterStamps(fd_, latest);
  return Give(".");
}

}  // namespace muster::staging
