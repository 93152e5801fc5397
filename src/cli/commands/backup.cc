#include "server/backup/backup.h"

#include "base/units.h"
#include "base/words.h"
#include "cli/commands/commands.h"
#include "cli/console.h"
#include "cli/formats/values.h"
#include "cli/serving.h"

namespace muster::cli {
namespace {

struct BackupArguments {
  std::string directory;
  server::Options places;
  server::Options former;
};

server::Options InHome(server::Options options) {
  options.home = HomeDirectory();
  return options;
}

Result<int> Report(const Context& context, const Result<server::CopyReport>& copied,
                   std::string_view verb, std::string_view advice) {
  if (!copied) return std::unexpected(AsOwnFault(copied.error()));
  const server::CopyReport& report = *copied;
  if (report.missing_logs > 0) {
    Remark("left out: {}, missing or damaged in the source", Counted(report.missing_logs, "log"));
  }
  return context.Answer(
      Json::Object({{"jobs", report.jobs},
                    {"logs", report.logs},
                    {"missing_logs", report.missing_logs},
                    {"blobs", report.blobs},
                    {"bytes", report.bytes}}),
      fmt::format("{} {}, with {} and {} ({}). {}", verb, Counted(report.jobs, "job"),
                  Counted(report.logs, "log"), Counted(report.blobs, "cached file"),
                  FormatBytes(report.bytes), advice));
}

Result<int> BackUp(const Context& context, const BackupArguments& arguments) {
  return Report(context, server::BackUp(InHome(arguments.places), arguments.directory), "Backed up",
                "Keep it private: it holds jobs' commands and output.");
}

Result<int> Restore(const Context& context, const BackupArguments& arguments) {
  return Report(context, server::Restore(arguments.directory, InHome(arguments.places)), "Restored",
                "Tasks that had not ended at the backup will run when a server starts.");
}

Result<int> Migrate(const Context& context, const BackupArguments& arguments) {
  return Report(context, server::Migrate(InHome(arguments.former), InHome(arguments.places)),
                "Migrated", "Start the server with the same --store and --blobs.");
}

void DeclarePlaces(Command& command, BackupArguments& arguments) {
  DeclareStoreFlag(command, arguments.places);
  DeclareBlobsFlag(command, arguments.places);
}

}  // namespace

Command BackupCommand() {
  Command command{.name = "backup",
                  .summary = "Copy the store, logs and cached files, even while they are served",
                  .examples = R"(muster backup /srv/backups/monday
muster backup monday --store postgresql://muster@db/muster --blobs s3://muster)"};
  BackupArguments& arguments = command.Runs(BackUp);
  command.Argument("DIR", "A directory to create", Into(arguments.directory, ParseRaw));
  DeclarePlaces(command, arguments);
  return command;
}

Command RestoreCommand() {
  Command command{.name = "restore",
                  .summary = "Fill a new store from a backup",
                  .examples = R"(MUSTER_HOME=/srv/muster-new muster restore /srv/backups/monday
muster restore monday --store postgresql://muster@db/muster2 --blobs s3://muster/2)"};
  BackupArguments& arguments = command.Runs(Restore);
  command.Argument("DIR", "What `muster backup` made", Into(arguments.directory, ParseRaw));
  DeclarePlaces(command, arguments);
  return command;
}

Command MigrateCommand() {
  Command command{
      .name = "migrate",
      .summary = "Move from SQLite to a new --store and --blobs; stop the server first",
      .examples = R"(muster migrate --store postgresql://muster@db/muster --blobs s3://muster
muster migrate --from-store sqlite:/srv/jobs.db --store postgresql:///muster --blobs /mnt/muster)"};
  BackupArguments& arguments = command.Runs(Migrate);
  DeclarePlaces(command, arguments);
  command.Option("--from-store", "sqlite:PATH", "The --store that the server has had, if any",
                 Into(arguments.former.store, ParseRaw));
  command.Option("--from-blobs", "DIR|URL", "The --blobs that it has had, if any",
                 Into(arguments.former.blobs, ParseRaw));
  return command;
}

}  // namespace muster::cli
