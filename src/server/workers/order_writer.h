#pragma once

#include <string>
#include <utility>
#include <vector>

#include "muster/v1/work.pb.h"
#include "server/workers/lru_cache.h"
#include "store/store.h"

namespace muster::server {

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
  Result<Written> Write(const core::Orders& orders);

 private:
  using Key = std::pair<JobId, TaskIndex>;
  struct GroupSpec {
    Key key;
    std::uint32_t first_task = 0;  // Of its job, as users number it.
    store::Spec spec;
  };

  Result<> Append(const core::Assignment& assignment, Written& written, std::size_t& bytes);
  Result<std::shared_ptr<const GroupSpec>> SpecOf(Key group);
  Result<std::shared_ptr<const store::InputChunk>> ChunkOf(Key task);
  void Remember(const std::shared_ptr<const GroupSpec>& spec);
  void Remember(const std::shared_ptr<const store::InputChunk>& chunk);

  store::Store& store_;
  LruCache<Key, GroupSpec> specs_;
  LruCache<Key, store::InputChunk> inputs_;
};

}  // namespace muster::server
