#include "cli/formats/queue_view.h"

#include <gmock/gmock.h>
#include <google/protobuf/text_format.h>

namespace muster::cli {
namespace {

using testing::HasSubstr;

constexpr const char* kTree = R"(
    capacity { cpu_millis: 8000 gpu_millis: 2000 }
    queues { path: 'root' running: 3 }
    queues { path: 'root.a' origin: ORIGIN_REMOVED draining: true
             running: 3 prefetched: 1 queued: 20 waiting: 300
             guaranteed { key: 'cpu' value: 1500 }
             max { key: 'gpu' value: 0 } max { key: 'memory' value: 1073741824 }
             used { key: 'cpu' value: 4000 } used { key: 'memory' value: 0 }
             borrowed { key: 'cpu' value: 2500 } })";

v1::ListQueuesResponse Tree() {
  v1::ListQueuesResponse tree;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(kTree, &tree));
  return tree;
}

TEST(QueueView, OnlyAMaximumShowsItsZeros) {
  EXPECT_EQ(TreeText("p", Tree()), R"(Partition p: cpu 8, gpu 2
QUEUE     GUARANTEED  MAX             USED   BORROWED  RUNNING  WAITING  NOTES
root      -           -               -      -         3        0        -
  root.a  cpu 1.5     mem 1Gi, gpu 0  cpu 4  cpu 2.5   3        321      removed, draining
)");
}

TEST(QueueView, JsonCountsWholeCpus) {
  const std::string line = QueueJson(Tree().queues(1)).Line();
  EXPECT_THAT(line, HasSubstr(R"("guaranteed":{"cpu":1.5},"max":{"gpu":0,"memory":1073741824})"));
  EXPECT_THAT(line, HasSubstr(R"("state":"draining")"));
}

}  // namespace
}  // namespace muster::cli
