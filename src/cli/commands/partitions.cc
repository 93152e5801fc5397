#include "cli/commands/commands.h"
#include "cli/listing.h"
#include "cli/queries.h"

namespace muster::cli {
namespace {

Json PartitionJson(const v1::Partition& partition) {
  return Json::Object(
      {{"name", partition.name()}, {"owner", partition.owner()}, {"epoch", partition.epoch()}});
}

Row PartitionRow(const v1::Partition& partition) {
  return {partition.name(), partition.owner().empty() ? "-" : partition.owner(),
          std::to_string(partition.epoch())};
}

Result<int> Partitions(const Context& context) {
  MUSTER_ASSIGN(const auto response, Connect(context).ListPartitions({}));
  Listing listing(context, {"NAME", "OWNER", "EPOCH"});
  MUSTER_TRY(listing.PrintPage(response.partitions(), PartitionJson, PartitionRow));
  return listing.Finish("no partitions");
}

}  // namespace

Command PartitionsCommand() {
  return {.name = "partitions",
          .summary = "List partitions, and the server that owns each",
          .examples = R"(muster partitions
muster partitions --json)",
          .action = Partitions};
}

}  // namespace muster::cli
