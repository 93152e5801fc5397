#include "server/access/job_rights.h"

namespace muster::server {

Result<bool> JobRights::Controls(const store::JobRow& job) {
  if (caller_.who.is_admin || caller_.who.user == job.info.user) return true;
  if (!tree_) {
    MUSTER_ASSIGN(tree_, store_.ReadTree());
  }
  return core::Administers(tree_->config, job.record.queue, caller_.who);
}

Result<> JobRights::Require(const store::JobRow& job) {
  MUSTER_ASSIGN(const bool controls, Controls(job));
  if (controls) return {};
  return Fail(Code::kPermissionDenied,
              "job {} belongs to {}, and you are {}; ask its owner, or an admin of the queue {}",
              Number(job.record.id), job.info.user, caller_.who.user, job.record.queue);
}

}  // namespace muster::server
