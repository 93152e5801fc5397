#pragma once

#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "reapi/execution/docket.h"

namespace boost::asio {
class thread_pool;
}

namespace muster::store {
class Catalog;
}

namespace muster::reapi {

// The Execution service, free of any transport. No call blocks, and a stream costs no thread.
class Farm {
 public:
  Farm(Options options, blobs::Cache& cache, blobs::BlobStore& logs);
  ~Farm();

  Yard& yard() { return yard_; }
  // It must last until Stop.
  void Add(Docket& docket);
  // Lets the cache evict. Call it once the partitions that are this server's have loaded.
  void Start(store::Catalog& catalog);
  // Ends every stream in the way that costs its client least.
  void Stop();

  void Serve(Asker asker, re::ExecuteRequest request, std::shared_ptr<Stream> stream);
  void Serve(Asker asker, re::WaitExecutionRequest request, std::shared_ptr<Stream> stream);

 private:
  Result<> Execute(const Asker& asker, const re::ExecuteRequest& request, Follower follower);
  Result<> Wait(const Asker& asker, const std::string& text, const Follower& follower);
  std::vector<Docket*> Dockets();
  Result<Docket*> DocketOf(const Asker& asker);

  Yard yard_;
  const std::unique_ptr<boost::asio::thread_pool> pool_;
  // Apart, so that a burst of large actions delays no result, and no client that comes back to one.
  const std::unique_ptr<boost::asio::thread_pool> intake_pool_;
  std::mutex mutex_;
  std::vector<Docket*> dockets_;
  std::jthread ticker_;
};

}  // namespace muster::reapi
