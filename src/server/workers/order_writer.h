#pragma once

#include <string>
#include <utility>
#include <vector>

#include "muster/v1/work.pb.h"
#include "server/workers/lru_cache.h"
#include "store/store.h"

namespace muster::server {

struct GroupSpec {
  std::pair<JobId, TaskIndex> key;
  std::uint32_t first_task = 0;  // Of its job, as users number it.
  std::shared_ptr<const store::Spec> spec;
};

// Turns the core's orders into messages. The core carries no command or payload, so they are added
// here: from what was just committed if that is still cached, else from the store.
class OrderWriter {
 public:
  explicit OrderWriter(store::Store& store, std::size_t cache_bytes)
      : store_(store), specs_(cache_bytes / 4), inputs_(cache_bytes) {}

  // Show it each committed batch before writing that batch's orders.
  void Learn(const store::Writes& writes);

  struct Unsent {
    JobId job{};
    core::Grant grant;
    std::string why;
  };
  struct Written {
    std::vector<v1::ServerMessage> messages;
    std::vector<Unsent> unsent;  // Their rows are damaged, so trying again would not help.
  };
  Result<Written> Write(const core::Orders& orders, bool remembers_spec);

 private:
  using Key = std::pair<JobId, TaskIndex>;

  // The message that is being filled.
  struct Page {
    bool remembers_spec = false;
    std::size_t bytes = 0;
    // Of its last assignment, if the next may leave them out.
    const core::Policy* policy = nullptr;
    std::shared_ptr<const store::Spec> spec;
  };

  Result<> Append(const core::Assignment& assignment, Written& written, Page& page);
  static void Begin(const core::Assignment& assignment, const GroupSpec& group, Page& page,
                    v1::Assignment& wire);
  Result<GroupSpec> SpecOf(Key group);
  Result<std::shared_ptr<const store::InputChunk>> ChunkOf(Key task);
  GroupSpec Remember(Key group, std::uint32_t first_task, const store::Spec& spec);
  void Remember(const std::shared_ptr<const store::InputChunk>& chunk);

  store::Store& store_;
  LruCache<Key, GroupSpec> specs_;
  LruCache<Key, std::shared_ptr<const store::InputChunk>> inputs_;
  std::shared_ptr<const store::Spec> last_spec_;  // Jobs that come together tend to be alike.
};

}  // namespace muster::server
