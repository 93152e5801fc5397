#include "simulation/sim_users.h"

#include "support/random_tree.h"

namespace muster::simulation {
namespace {

using engine::MakeCommand;
using engine::Partition;

void ChangeRack(SimServer& server, const std::string& rack, const core::WorkerChange& change) {
  server.Post(MakeCommand(
      [=](Partition& partition) {
        return partition.core().ChangeWorkers({{"rack", rack}}, change);
      },
      kIgnore));
}

// Four of these fit on the big worker together.
core::Policy AsMember(core::Policy policy) {
  policy.resources = {.cpu_millis = std::min<std::int64_t>(policy.resources.cpu_millis, 1000),
                      .gpu_millis = std::min<std::int64_t>(policy.resources.gpu_millis, 500)};
  policy.constraints.exclusive = false;
  return policy;
}

}  // namespace

void SimUsers::LiftCordons(SimServer& server) {
  for (const char* rack : {"a", "b"}) ChangeRack(server, rack, {});
}

void SimUsers::CancelSpreadGangs(SimServer& server) const {
  for (const store::JobInfo& info : spread_gangs_) {
    server.Post(MakeCommand(
        [info](Partition& partition) -> Result<core::Cancellation> {
          MUSTER_ASSIGN(const std::optional<engine::Accepted> gang, partition.FindRepeat(info));
          return gang ? partition.Cancel(gang->id, std::nullopt) : core::Cancellation();
        },
        kIgnore));
  }
}

void SimUsers::ChangeWorker(SimServer& server, const std::string& name,
                            const core::WorkerChange& change) {
  server.Post(MakeCommand(
      [=, this](Partition& partition) {
        stage_.referee.OnChangingWorker(name);
        return partition.core().ChangeWorker(name, change);
      },
      kIgnore));
}

core::Policy SimUsers::InventPolicy() {
  Dice& dice = stage_.dice;
  if (is_plain_) return {.resources = {.cpu_millis = dice.OneOf({300, 700, 700, 1100})}};
  core::Policy policy{.resources = {.cpu_millis = dice.OneOf({500, 1000, 1000, 1000, 2000, 4000}),
                                    .memory_bytes = dice.OneOf({0, 0, 0, 1, 5})},
                      .handler = dice.OneIn(4) ? "resize" : "",
                      .backoff = stage_.Millis(0, 100),
                      .retries = dice.Below(3),
                      .lost_retries = dice.Below(4),
                      .once = dice.OneIn(6),
                      .untrusted = dice.OneIn(5)};
  if (dice.OneIn(10)) policy.resources.Set("licence", 1);
  if (dice.OneIn(6)) policy.resources.gpu_millis = dice.OneOf({250, 600, 1000, 2000});
  if (dice.OneIn(2)) policy.time_limit = stage_.Millis(1, dice.OneOf({20U, 1000U}));
  if (dice.OneIn(8)) policy.constraints.where["rack"] = {"a"};
  policy.constraints.exclusive = dice.OneIn(15);
  return policy;
}

core::Routing SimUsers::InventRouting() {
  Dice& dice = stage_.dice;
  if (stage_.versions.size() == 1) return {};
  return {.pinned = dice.OneIn(10) ? std::optional(dice.Pick(stage_.versions)) : std::nullopt,
          .pin = dice.OneIn(4),
          .key = dice.OneOf({"", "", "{line}", "{task}", "acme"}),
          .is_sweep = true,
          .has_lines = true};
}

void SimUsers::ChangeRollout(SimServer& server) {
  using enum core::RolloutEvent::Kind;
  Dice& dice = stage_.dice;
  const core::RolloutChange change{
      .kind = dice.OneOf({kCurrent, kRamp, kRamp, kStart, kStart, kPause, kResume, kUndo, kForget}),
      .target = {.version = dice.Pick(stage_.versions)},
      .percent = {dice.OneOf({0.0F, 10.0F, 33.3F, 60.0F, 90.0F, 100.0F})},
      .plan = {.steps = {{40}, {dice.OneOf({70.0F, 100.0F})}},
               .every = stage_.Millis(1, 300),
               .min_sample = dice.Between(1, 4)},
      .force = dice.OneIn(2)};
  server.Post(MakeCommand(
      [change](Partition& partition) { return partition.core().ChangeRollout(change); }, kIgnore));
}

engine::Submission SimUsers::InventJob() {
  Dice& dice = stage_.dice;
  engine::Submission submission{
      .job = {.owner = RandomOwner(dice),
              .queue = dice.OneIn(3) ? "root.a" : RandomQueuePath(dice),
              .priority = dice.OneOf({0, 0, 0, -1, 1, 5})},
      .info = {.user = "admin", .key = fmt::format("key{}", ++jobs_invented_)}};
  core::NewJob& job = submission.job;
  if (dice.OneIn(8)) job.delay = stage_.Millis(1, 500);
  if (dice.OneIn(8)) job.start_within = stage_.Millis(1, 500);
  if (!is_plain_ && dice.OneIn(4))
    job.gang = {.spread = dice.OneIn(4), .same = dice.OneIn(3) ? "rack" : ""};
  // There may be too few nodes for it.
  if (job.gang && job.gang->spread) {
    job.start_within = stage_.Millis(100, 1000);
    spread_gangs_.push_back(submission.info);
  }
  std::vector<JobId> after;
  while (!sizes_.empty() && after.size() < 2 && dice.OneIn(6)) {
    const JobId dependency = dice.Pick(sizes_).first;
    if (std::ranges::count(after, dependency) > 0) break;
    after.push_back(dependency);
    job.after.push_back({.job = dependency});
  }
  job.routing = InventRouting();
  stage_.referee.OnSubmitting(submission.info.key, after, job.routing);
  if (stage_.bug == Bug::kDropThePin) job.routing.pinned.reset();
  if (stage_.bug == Bug::kSaltTheKeys && job.routing.key == "acme") job.routing.key += "!";

  TaskIndex task = 0;
  for (std::uint32_t groups = dice.OneIn(5) ? 2 : 1; groups > 0; --groups) {
    const std::uint32_t count = job.gang ? 2 : dice.OneIn(3) ? dice.Between(2, 14) : 1;
    job.groups.push_back(
        {.count = count, .policy = job.gang ? AsMember(InventPolicy()) : InventPolicy()});
    submission.specs.push_back({.argv = {"true"}, .has_inputs = true});
    for (const TaskIndex end = task + count; task < end; ++task) {
      if (task == 0 || dice.OneIn(4)) submission.inputs.push_back({.first = task});
      submission.inputs.back().inputs.push_back(Referee::InputFor(submission.info.key, task));
      if (core::KeysNeedLines(job.routing))
        job.key_hashes.push_back(core::HashOf(submission.inputs.back().inputs.back()));
    }
  }
  return submission;
}

void SimUsers::Submit(SimServer& server, const engine::Submission& submission) {
  const auto answer = [this, key = submission.info.key](const Result<engine::Accepted>& accepted) {
    if (!accepted && accepted.error().code == Code::kUnavailable) return;
    if (!accepted && accepted.error().code == Code::kExhausted) stage_.referee.Mark("refused");
    unanswered_.erase(key);
    if (!accepted) return;
    if (accepted->novelty != engine::Accepted::Novelty::kNew) stage_.referee.Mark("repeated key");
    stage_.referee.OnAccepted(key, accepted->id);
    sizes_[accepted->id] = accepted->tasks;
  };
  server.Post(MakeCommand(
      [submission](Partition& partition) {
        return partition.Submit(engine::Submission(submission));
      },
      answer, 1));
}

// The inputs are stored in one batch, and the job is submitted in a later one, if at all.
void SimUsers::Upload(SimServer& server) {
  const engine::Submission submission = InventJob();
  const auto store_inputs = [submission](Partition& partition) -> Result<JobId> {
    const JobId draft = partition.OpenDraft();
    MUSTER_TRY(partition.AddToDraft(draft, submission, submission.inputs));
    return draft;
  };
  const auto submit = [this, &server, rest = submission](const Result<JobId>& draft) mutable {
    if (!draft || stage_.dice.OneIn(4)) return;
    rest.job.reserved_id = *draft;
    rest.inputs.clear();
    Submit(server, rest);
  };
  server.Post(MakeCommand(store_inputs, submit, 1));
}

void SimUsers::AddAction(SimServer& server) {
  Dice& dice = stage_.dice;
  if (builds_.empty() || dice.OneIn(12)) {
    const std::string key = fmt::format("build{}", builds_.size());
    builds_.push_back({.job = {.owner = RandomOwner(dice),
                               .queue = RandomQueuePath(dice),
                               .routing = {.pinned = InventRouting().pinned},
                               .build_target = "//:all"},
                       .info = {.user = "admin", .key = key},
                       .specs = {{.has_inputs = true, .is_actions = true}}});
    stage_.referee.OnSubmitting(key, {}, builds_.back().job.routing);
    stage_.referee.OnNeeding(key, core::BlobKey{builds_.size()});
  }
  const std::size_t which = builds_.size() - dice.Below(std::min<std::size_t>(builds_.size(), 2));
  engine::Submission action = builds_[which - 1];
  // Only a big worker, or its twin, has room for the larger.
  core::Policy policy{.resources = {.cpu_millis = which % 2 == 0 ? 1000 : 4000}, .lost_retries = 3};
  if (dice.OneIn(3)) policy = InventPolicy();
  policy.handler.clear();
  if (dice.OneIn(20)) policy.constraints.where["rack"] = {"none"};
  action.job.groups = {{.policy = policy}};
  const std::uint64_t input = stage_.bug == Bug::kMislayTheInputs ? dice.Next() : which;
  action.job.footprint = {{.key = core::BlobKey{input}, .bytes = 1}};

  const std::string key = action.info.key;
  const auto add = [action, key](Partition& partition) -> Result<engine::TaskId> {
    TaskIndex next = 0;
    if (const std::optional<engine::Accepted> build = partition.FindRepeat(action.info).value())
      next = partition.Inspect(build->id, {}).value().record.tasks;
    engine::Submission whole = action;
    whole.inputs = {{.inputs = {Referee::InputFor(key, next)}}};
    return partition.AddAction(std::move(whole));
  };
  const auto answer = [this, key](const Result<engine::TaskId>& added) {
    if (!added) return;
    stage_.referee.OnAccepted(key, added->job);
    sizes_[added->job] = added->task + 1;
  };
  server.Post(MakeCommand(add, answer, 1));
}

void SimUsers::Meddle(SimServer& server, JobId id, std::uint32_t tasks) {
  Dice& dice = stage_.dice;
  if (dice.OneIn(60)) {
    const std::optional<TaskIndex> task =
        dice.OneIn(2) ? std::optional(dice.Below(tasks)) : std::nullopt;
    server.Post(
        MakeCommand([=](Partition& partition) { return partition.Cancel(id, task); }, kIgnore));
  }
  if (dice.OneIn(30)) {
    core::RetryChoice choice{.failed = !dice.OneIn(4), .cancelled = dice.OneIn(2)};
    if (dice.OneIn(3)) choice.cpu_millis = 750;
    server.Post(
        MakeCommand([=](Partition& partition) { return partition.Retry(id, choice); }, kIgnore));
  }
  if (dice.OneIn(60)) {
    server.Post(MakeCommand(
        [id, now = stage_.now.wall](Partition& partition) {
          return partition.ExpireIfFinishedBefore(id, now);
        },
        kIgnore));
  }
  if (dice.OneIn(60)) {
    server.Post(MakeCommand(
        [id, queue = RandomQueuePath(dice)](Partition& partition) {
          return partition.Move(id, queue, {.is_admin = true});
        },
        [this](const Result<std::string>& from) {
          if (from) stage_.referee.Mark("moved");
        }));
  }
  if (dice.OneIn(20)) {
    server.Post(MakeCommand(
        [=](Partition& partition) { return partition.Inspect(id, {.first = 0, .end = tasks}); },
        [this, events = stage_.referee.EventsOf(id)](const Result<core::JobView>& view) {
          if (view) stage_.referee.OnRead(view->record, events);
        }));
  }
}

void SimUsers::ApplyTree(SimServer& server) {
  core::TreeChange change = RandomTreeChange(stage_.dice, ++trees_invented_);
  stage_.referee.OnApplying(change);
  for (core::QueueConfig& queue : change.config.queues) {
    if (stage_.bug == Bug::kDropTheMaxima) queue.settings.max.clear();
  }
  server.Post(MakeCommand(
      [change](Partition& partition) {
        return Result<std::size_t>(partition.core().ApplyTree(change).size());
      },
      kIgnore));
}

void SimUsers::Step(SimServer& server, const std::string& some_worker) {
  Dice& dice = stage_.dice;
  for (std::uint32_t burst = stage_.is_build_farm              ? 0
                             : dice.OneIn(200)                 ? 12
                             : dice.OneIn(is_plain_ ? 12 : 30) ? 1
                                                               : 0;
       burst > 0; --burst) {
    const engine::Submission submission = InventJob();
    Submit(server, unanswered_[submission.info.key] = submission);
  }
  if (!unanswered_.empty() && dice.OneIn(10)) Submit(server, dice.Pick(unanswered_).second);
  if (dice.OneIn(200)) Upload(server);
  if (dice.OneIn(stage_.is_build_farm ? 10 : 40)) AddAction(server);
  if (stage_.versions.size() > 1 && dice.OneIn(60)) ChangeRollout(server);
  if (dice.OneIn(trees_invented_ == 0 ? 50 : 300)) ApplyTree(server);
  if (!sizes_.empty()) {
    // Mostly recent jobs, which are the ones that are still busy.
    const auto& [id, tasks] =
        *std::prev(sizes_.end(), 1 + dice.Below(std::min<std::size_t>(sizes_.size(), 15)));
    Meddle(server, id, tasks);
  }
  if (dice.OneIn(100)) {
    core::WorkerChange change{.disabled = dice.OneIn(3)};
    if (change.disabled && dice.OneIn(2)) change.drain_deadline = stage_.Millis(0, 100);
    if (dice.OneIn(2)) change.expiry = stage_.Millis(1, 500);
    dice.OneIn(4) ? ChangeRack(server, dice.OneOf({"a", "b"}), change)
                  : ChangeWorker(server, some_worker, change);
  }
}

}  // namespace muster::simulation
