#pragma once

#include "cli/command.h"

namespace muster::cli {

Command RunCommand();
Command SubmitCommand();
Command WaitCommand();
Command JobsCommand();
Command TasksCommand();
Command ResultsCommand();
Command LogsCommand();
Command FetchCommand();
Command CancelCommand();
Command RetryCommand();
Command WhyCommand();

Command QueueCommand();
Command QueueCheckCommand();
Command QueueApplyCommand();
Command UsageCommand();
Command SimulateCommand();
Command TokenCommand();

Command UpCommand();
Command ServerCommand();
Command WorkerCommand();
Command WorkersCommand();
Command FleetCommand();
Command RolloutCommand();
Command DrainCommand();
Command DisableCommand();
Command EnableCommand();
Command PartitionsCommand();
Command BackupCommand();
Command RestoreCommand();
Command MigrateCommand();
Command RepairCommand();

Command TopCommand();
Command EventsCommand();
Command UiCommand();

Command HelpCommand();
Command ManualCommand();
Command CompletionCommand();
Command VersionCommand();

// The help of arguments that several commands take.
constexpr const char* kJobHelp = "An id, or a name meaning your newest job of that name";
constexpr const char* kSelectorHelp = "A job's id or name, or JOB:TASK for one of its tasks";
constexpr const char* kWorkerHelp = "A name from `muster workers`";

}  // namespace muster::cli
