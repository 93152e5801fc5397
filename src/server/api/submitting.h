#pragma once

#include <optional>

#include "engine/engine.h"
#include "muster/v1/jobs.pb.h"
#include "server/api/lookup.h"

namespace muster::server {

// Checks a request and fills in its defaults. The inputs are moved out of it.
Result<engine::Submission> ReadSubmission(const Caller& caller, v1::SubmitRequest& request);
// Likewise, for a request whose one input is an Action.
Result<engine::Submission> ReadAction(const core::Owner& owner, v1::SubmitRequest& request);

// Roughly what a submission takes up while it waits to be committed.
std::size_t Weigh(const engine::Submission& submission);

std::string MisfitWarning(const core::Explanation& misfit, bool is_untrusted);
v1::SubmitResponse Acknowledge(const engine::Accepted& accepted);

// A submission that arrives in parts. All but the last part's inputs are stored as they come, under
// a draft that becomes the job at the end, or is dropped if the upload is given up.
class Upload {
 public:
  Upload(engine::Engine& engine, Caller caller) : engine_(engine), caller_(std::move(caller)) {}
  Upload(const Upload&) = delete;
  Upload& operator=(const Upload&) = delete;
  ~Upload();

  Result<> Add(v1::SubmitRequest& part);
  Result<v1::SubmitResponse> Finish();

 private:
  Result<> StorePending(engine::Submission& submission);

  engine::Engine& engine_;

  const Caller caller_;
  std::optional<engine::Submission> submission_;
  bool is_repeat_ = false;  // Of a job that exists, so the inputs are not wanted.
};

}  // namespace muster::server
