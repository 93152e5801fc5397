#include "base/words.h"
#include "cli/commands/commands.h"
#include "cli/serving.h"

namespace muster::cli {
namespace {

std::string Describe(const server::RepairReport& report) {
  if (!report.was_damaged) return "The store is sound, and nothing was changed.";
  return fmt::format(
      "The store is repaired.\n"
      "  Kept: {}\n"
      "  Lost: at most {}, and {}\n"
      "Tasks whose outcomes were lost will run again. The damaged files are in {}",
      Counted(report.jobs_kept, "job"), Counted(report.jobs_lost, "job"),
      Counted(report.commits_lost, "commit"), report.originals.string());
}

Result<int> Repair(const Context& context, const server::Options& given) {
  server::Options options = given;
  options.home = HomeDirectory();
  MUSTER_ASSIGN(const server::RepairReport report, server::Repair(options));
  return context.Answer(Json::Object({{"was_damaged", report.was_damaged},
                                      {"jobs_kept", report.jobs_kept},
                                      {"jobs_lost", report.jobs_lost},
                                      {"commits_lost", report.commits_lost},
                                      {"originals", report.originals.string()}}),
                        Describe(report));
}

}  // namespace

Command RepairCommand() {
  Command command{.name = "repair",
                  .summary = "Rebuild a damaged store from what can be read; stop the server first",
                  .examples = R"(muster repair
muster repair --store sqlite:/srv/muster/jobs.db)"};
  DeclareStoreFlag(command, command.Runs(Repair));
  return command;
}

}  // namespace muster::cli
