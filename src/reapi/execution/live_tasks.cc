#include "reapi/execution/live_tasks.h"

#include "muster/v1/task.pb.h"
#include "store/catalog.h"

namespace muster::reapi {
namespace {

using blobs::BlobId;

// The roots that it finds. What is damaged fails its task, and here just holds nothing.
struct Needs {
  std::vector<BlobId> blobs;
  std::vector<BlobId> trees;

  static void Add(std::vector<BlobId>& ids, const std::string& text) {
    if (Result<BlobId> id = BlobId::Parse(text)) ids.push_back(*std::move(id));
  }

  void AddAction(const std::string& input) {
    v1::Action action;
    if (!action.ParseFromString(input)) return;
    Add(blobs, action.digest());
    Add(blobs, action.command());
    Add(trees, action.input_root());
  }
};

// The build goes on meanwhile. What it gains was used just now, so the cache spares that anyway.
Result<> AddBuild(store::Store& store, const core::JobRecord& build, Needs& needs) {
  core::TaskSet open;
  open.Insert({.first = 0, .end = build.tasks});
  MUSTER_TRY(store.VisitEvents(build.id, 0, [&](std::uint64_t, const core::TaskEvent& event) {
    if (core::IsFinal(event.state))
      open.Erase({.first = event.first, .end = event.first + event.count});
    return true;
  }));
  store::InputChunk chunk;
  for (const core::TaskRange range : open.Within({.first = 0, .end = build.tasks})) {
    for (TaskIndex task = range.first; task < range.end; ++task) {
      if (task - chunk.first >= chunk.inputs.size()) {
        MUSTER_ASSIGN(chunk, store.ReadInputs(build.id, task));
      }
      needs.AddAction(chunk.inputs[task - chunk.first]);
    }
  }
  return {};
}

// A build is never parked.
Result<> AddBuilds(store::Store& store, Needs& needs) {
  MUSTER_ASSIGN(const std::vector<JobId> live, store.LiveJobs());
  for (const JobId id : live) {
    MUSTER_ASSIGN(const std::optional<store::JobRow> job, store.FindJob(id));
    if (!job || !job->record.build) continue;
    Result<> added = AddBuild(store, job->record, needs);
    // Or else it has just ended and expired.
    if (!added && added.error().code != Code::kNotFound) return added;
  }
  return {};
}

}  // namespace

Result<> KeepWhatLiveTasksNeed(store::Catalog& catalog, blobs::Cache& cache, Pins& pins,
                               const std::function<void(const BlobId&)>& keep) {
  Needs needs;
  MUSTER_ASSIGN(const std::vector<std::string> partitions, catalog.ListPartitions());
  for (const std::string& partition : partitions) {
    const std::unique_ptr<store::Store> store = catalog.OpenPartition(partition);
    MUSTER_ASSIGN(const std::vector<std::string> uploads, store->LiveUploads());
    for (const std::string& upload : uploads) Needs::Add(needs.trees, upload);
    // A server that has the store to itself has pinned every action.
    if (catalog.membership() == nullptr) continue;
    MUSTER_TRY(AddBuilds(*store, needs));
  }
  for (const BlobId& id : needs.blobs) keep(id);
  return pins.Keep(cache, std::move(needs.trees), keep);
}

}  // namespace muster::reapi
