#include "server/api/convert.h"
#include "server/api/handlers.h"
#include "server/api/validate.h"
#include "server/partitions/partitions.h"

namespace muster::server {

Result<v1::ListWorkersResponse> Handle(const Call& call, const v1::ListWorkersRequest& request) {
  MUSTER_ASSIGN(const auto workers, call.backend.engine.Call([&](engine::Partition& partition) {
    return Result<std::vector<core::WorkerView>>(partition.core().Workers(request.name()));
  }));
  v1::ListWorkersResponse response;
  for (const core::WorkerView& worker : workers) ToWire(worker, *response.add_workers());
  return response;
}

Result<v1::Worker> Handle(const Call& call, const v1::ChangeWorkerRequest& request) {
  using Request = v1::ChangeWorkerRequest;
  MUSTER_TRY(CheckName("the worker's name", request.name()));
  if (request.change() == Request::CHANGE_UNSPECIFIED ||
      !Request::Change_IsValid(request.change())) {
    return Fail(Code::kInvalid, "say whether to enable, disable or drain the worker");
  }
  core::WorkerChange change{.disabled = request.change() != Request::CHANGE_ENABLE};
  if (request.change() == Request::CHANGE_DRAIN && request.has_deadline_ms()) {
    MUSTER_ASSIGN(change.drain_deadline, ReadDuration("--deadline", request.deadline_ms()));
  }
  MUSTER_ASSIGN(const core::WorkerView worker,
                call.backend.engine.Call([&](engine::Partition& partition) {
                  return partition.core().ChangeWorker(request.name(), change);
                }));
  v1::Worker response;
  ToWire(worker, response);
  return response;
}

Result<v1::ListPartitionsResponse> Handle(const Call& call,
                                          const v1::ListPartitionsRequest& /*request*/) {
  v1::ListPartitionsResponse response;
  for (Backend* backend : call.site.partitions.All()) {
    MUSTER_ASSIGN(const store::Epoch epoch, backend->engine.Call([](engine::Partition& partition) {
      return Result<store::Epoch>(partition.epoch());
    }));
    v1::Partition& wire = *response.add_partitions();
    wire.set_name(backend->partition);
    wire.set_owner(call.site.address);
    wire.set_epoch(Number(epoch));
  }
  return response;
}

}  // namespace muster::server
