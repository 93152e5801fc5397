#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "cli/command.h"
#include "cli/files/courier.h"
#include "cli/formats/values.h"
#include "muster/client.h"

// Describing a job and submitting it, for `submit` and `run`.
namespace muster::cli {

struct JobFlags {
  v1::SubmitRequest job;  // Less its work and its inputs, which the rest describe.
  std::vector<std::string> argv;
  v1::Command command;  // Less its argv and its upload.
  std::vector<std::string> uploads;
  std::string handler;
  std::optional<std::string> payload;
  std::optional<TaskRange> array;
  std::optional<std::string> each_line;
  bool nul_separated = false;
  std::optional<std::uint32_t> gang;  // Its size.
};

void DeclareJobFlags(Command& command, JobFlags& flags);
// The rules that involve several flags.
Result<> CheckTogether(const JobFlags& flags);

// With its command, or its handler.
Result<v1::TaskSpec> SpecOf(const JobFlags& flags);

// Uploads its files first. Passes on the server's warnings, and adds its own.
Result<v1::SubmitResponse> SubmitJob(Client& client, Courier& courier, const JobFlags& flags);

}  // namespace muster::cli
