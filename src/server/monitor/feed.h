#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "muster/v1/activity.pb.h"
#include "server/access/caller.h"
#include "server/api/conversation.h"
#include "store/store.h"

namespace muster::server {

// The Watch calls of a partition. Commits are merged into one message, which is encoded once. A
// reader is never owed more than one, so neither their number nor their speed slows a commit.
class Feed {
 public:
  explicit Feed(store::Store& store, std::function<void()> on_news)
      : store_(store), on_news_(std::move(on_news)) {}

  // Its input is a WatchRequest, and its outputs are Changes. It never blocks.
  std::shared_ptr<ByteConversation> Open(const Caller& caller, ByteConversation::Wake wake);
  // From the thread that commits.
  void Note(const store::Writes& writes);
  // Tells the readers what has been noted. It may read the store. Returns how many there are.
  std::size_t Tick();

  // Ends every call. While it is closed, new ones end at once too.
  void Reset(const Error& cause);
  void SetOpen(bool is_open);
  [[nodiscard]] std::size_t readers();

 private:
  class Reader;
  using Readers = std::vector<std::shared_ptr<Reader>>;
  using Progress = v1::Changes::JobProgress;

  void Join(const std::shared_ptr<Reader>& reader, bool wants_one_job);
  void Leave(const Reader* reader);
  void Introduce(const std::shared_ptr<Reader>& reader);

  store::Store& store_;
  const std::function<void()> on_news_;

  std::mutex mutex_;
  bool is_open_ = false;
  Readers of_all_;
  Readers arriving_;  // Whose job is yet to be looked up.
  std::multimap<JobId, std::shared_ptr<Reader>> of_one_;
  // Since the last tick.
  std::optional<v1::Changes> news_;
  std::map<JobId, Progress> jobs_;
};

}  // namespace muster::server
