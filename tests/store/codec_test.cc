#include "store/codec.h"

#include <gtest/gtest.h>

namespace muster::store {
namespace {

using core::TaskEvent;

template <typename Record>
void ExpectRoundTrip(const Record& record) {
  const std::string bytes = Encode(record);
  Record decoded;
  ASSERT_TRUE(Decode(bytes, decoded));
  EXPECT_TRUE(decoded == record);
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    std::string changed = bytes;
    changed[i] ^= 1;
    EXPECT_FALSE(Decode(changed, decoded)) << i;
  }
}

TEST(Codec, KeepsEveryFieldOfAnEventAndNoticesAnyChangedByte) {
  const std::vector<TaskEvent> events = {{.kind = TaskEvent::Kind::kClosed,
                                          .first = 1,
                                          .count = 2,
                                          .state = core::TaskState::kFailed,
                                          .at = WallTime(Duration(3)),
                                          .retry_at = WallTime(Duration(4)),
                                          .attempt = AttemptId{5},
                                          .worker = "w",
                                          .outcome = {.reason = core::Reason::kSignal,
                                                      .exit_code = 0,
                                                      .signal = 9,
                                                      .ran = Duration(6),
                                                      .peak_memory_bytes = 7,
                                                      .message = "m",
                                                      .result = std::string("\0\xff", 2),
                                                      .stdout_digest = "o",
                                                      .stderr_digest = "e",
                                                      .files = "f/1"},
                                          .version = "v",
                                          .on_canary = true}};
  ExpectRoundTrip(events);
}

TEST(Codec, KeepsWhoOwnsWhatAndWhoIsTrusted) {
  ExpectRoundTrip(core::JobRecord{.owner = {.user = "ann", .groups = {"b", "a"}, .is_admin = true},
                                  .queue = "root.q",
                                  .leaf = "root.l",
                                  .shielded_below = AttemptId{3}});
  ExpectRoundTrip(core::Policy{.untrusted = true});
  ExpectRoundTrip(core::WorkerRecord{.profile = core::WorkerProfile{.takes_users = true}});
  ExpectRoundTrip(TokenRow{.id = "i",
                           .secret_digest = "d",
                           .user = "u",
                           .groups = {"g"},
                           .role = Role::kWorker,
                           .created_at = WallTime(Duration(1)),
                           .writes_cache = true});
}

TEST(Codec, KeepsAGangAndWhatItsMembersAskFor) {
  ExpectRoundTrip(
      core::JobRecord{.round = JobId{1},
                      .handicap = Duration(2),
                      .gang = core::GangRecord{.rules = {.spread = true, .same = "rack"},
                                               .tries = {.starts = 3,
                                                         .failures = 4,
                                                         .losses = 5,
                                                         .has_started = true,
                                                         .failed_on_canary = true},
                                               .broken_by = core::Reason::kWorkerLost,
                                               .cancelled = true,
                                               .port = 65535}});
  ExpectRoundTrip(core::JobRecord{.gang = core::GangRecord()});
  ExpectRoundTrip(core::Policy{.resources = {.gpu_millis = 250},
                               .constraints = {.size = "large",
                                               .where = {{"os", {"bsd", "linux"}}, {"rack", {""}}},
                                               .exclusive = true}});
}

TEST(Codec, KeepsApartAttemptsThatDifferOnlyInTheirCardsOrTheirTime) {
  const auto attempt = [](TaskIndex task, CardSet cards, int since) {
    return core::AttemptRecord{.id = AttemptId{task},
                               .task = task,
                               .status = {.stop = core::StopCause::kGang},
                               .cards = cards,
                               .since = WallTime(Duration(since))};
  };
  ExpectRoundTrip(core::WorkerRecord{
      .profile =
          core::WorkerProfile{
              .capacity = {.gpu_millis = 64'000}, .size = "s", .generation = "g", .address = "a"},
      .status = {.disabled_until = WallTime(Duration(9))},
      .attempts = {attempt(1, 1, 5), attempt(2, CardSet{1} << 63, 5), attempt(3, 2, 5),
                   attempt(4, 2, 6), attempt(5, 2, 6)}});
}

TEST(Codec, KeepsCordons) {
  ExpectRoundTrip(
      std::vector<core::Cordon>{{.labels = {{"rack", "r1"}, {"os", "linux"}}},
                                {.labels = {{"rack", "r2"}}, .until = WallTime(Duration(1))}});
}

TEST(Codec, KeepsWhereAJobGoesAndWhatAWorkerIs) {
  ExpectRoundTrip(core::JobRecord{.routing = {.deployment = "d",
                                              .pinned = "v",
                                              .pin = true,
                                              .key = "\xff{line}",
                                              .is_sweep = true,
                                              .has_lines = true,
                                              .first_task = 2}});
  ExpectRoundTrip(core::JobRecord{.routing = {.pinned = ""}});
  ExpectRoundTrip(core::JobRecord{.routing = {.first_task = 0}});
  ExpectRoundTrip(core::WorkerRecord{
      .profile = core::WorkerProfile{.target = {.deployment = "d", .version = "v"}}});
}

TEST(Codec, SpendsNothingOnTheDefaultRouting) {
  EXPECT_FALSE(Encode(core::JobRecord()).contains(core::kDefaultDeployment));
  EXPECT_TRUE(Encode(core::JobRecord{.routing = {.pin = true}}).contains(core::kDefaultDeployment));
}

TEST(Codec, KeepsEveryFieldOfADeploymentAndOfAVersion) {
  const core::Ramp ramp{.current = "v1", .ramping = "v2", .percent = {33.3F}};
  const core::RolloutRecord rollout{.plan = {.steps = {{0.1F}, {33.3F}},
                                             .every = Duration(1),
                                             .max_rise_millionths = 0,
                                             .min_sample = 2},
                                    .step = 1,
                                    .step_began_at = WallTime(Duration(3)),
                                    .first_attempt = AttemptId{4},
                                    .paused = true};
  const core::RolloutEvent event{.kind = core::RolloutEvent::Kind::kEvict,
                                 .revision = 5,
                                 .ramp = ramp,
                                 .at = WallTime(Duration(6)),
                                 .user = "u",
                                 .sentence = "s"};
  ExpectRoundTrip(core::DeploymentRecord{.name = "d",
                                         .revision = 7,
                                         .ramp = ramp,
                                         .previous = "v0",
                                         .rollout = rollout,
                                         .history = {{}, event}});
  ExpectRoundTrip(core::VersionRecord{.target = {.deployment = "d", .version = "v"},
                                      .appeared_at = WallTime(Duration(8)),
                                      .was_used = true,
                                      .lifetime = {.attempts = 10, .failures = 9},
                                      .ran = Duration(11),
                                      .trial = {.attempts = 13, .failures = 12}});
}

TEST(Codec, TellsUnversionedFromNoVersion) {
  ExpectRoundTrip(core::DeploymentRecord{.ramp = {.current = "v1"}});
  ExpectRoundTrip(core::DeploymentRecord{.ramp = {.current = "v1", .ramping = ""}, .previous = ""});
}

TEST(Codec, KeepsAWorkersFleetAndThatItIsRetiring) {
  ExpectRoundTrip(core::WorkerRecord{.profile = core::WorkerProfile{.fleet = "ci"},
                                     .status = {.retiring = true}});
}

TEST(Codec, KeepsBuildsStagedFilesAndFaults) {
  ExpectRoundTrip(core::JobRecord{.build = core::BuildRecord{.targets = {"//:a"},
                                                             .closes_at = WallTime(Duration(1)),
                                                             .cancelled = true}});
  ExpectRoundTrip(Spec{.upload = "u/1", .fetch = {"\xff*"}, .network = true, .is_actions = true});
  ExpectRoundTrip(core::WorkerRecord{.status = {.faults = 2, .fault = "no disk"}});
}

TEST(Codec, KeepsEveryFieldOfAFleetAndOfAMember) {
  const core::FleetPolicy policy{
      .scheduling = core::Scheduling::kDistributed,
      .size = 1,
      .autoscale = core::Autoscale{.min = 2, .max = 3, .min_idle = {4}, .max_idle = {5, true}},
      .cooldown = Duration(6),
      .max_surge = {7},
      .max_unavailable = {8, true},
      .start_timeout = Duration(9)};
  const core::TemplateRecord old{
      .made_from = {.worker = {.capacity = {.cpu_millis = 10}, .target = {"d", "v1"}},
                    .can_choose_node = true,
                    .settings = std::string("\0\xff", 2)},
      .seen = core::WorkerProfile{.capacity = {.memory_bytes = 11}, .handlers = {"h"}},
      .desired = 12};
  ExpectRoundTrip(core::FleetRecord{
      .name = "ci",
      .policy = policy,
      .templates = {{core::TemplateId{13}, old},
                    {core::TemplateId{14}, {.made_from = {.has_one_node = true}}}},
      .size_by_hand = 15,
      .is_deleted = true,
      .reason = "r",
      .scaled_at = WallTime(Duration(16)),
      .failures = 17,
      .failed_at = WallTime(Duration(18)),
      .problem = "printed \xff"});
  ExpectRoundTrip(core::MemberRecord{.name = "ci-1",
                                     .fleet = "ci",
                                     .made_from = core::TemplateId{19},
                                     .phase = core::MemberPhase::kStopping,
                                     .ordered_at = WallTime(Duration(20)),
                                     .node = "n",
                                     .is_gathering = true});
}

TEST(Codec, TellsAFleetScaledToZeroFromOneLeftAlone) {
  ExpectRoundTrip(core::FleetRecord());
  ExpectRoundTrip(core::FleetRecord{.size_by_hand = 0});
}

TEST(Codec, KeepsEveryFieldOfATree) {
  const core::QueueSettings settings{.guaranteed = {{"cpu", 1}},
                                     .max = {{"gpu", 0}, {"memory", 2}},
                                     .max_jobs = 3,
                                     .order = core::JobOrder::kFair,
                                     .priority_first = false,
                                     .priority_fence = true,
                                     .priority_offset = -4,
                                     .preemption = core::PreemptionPolicy::kDisabled,
                                     .preemption_delay = Duration(5),
                                     .quota_preemption_delay = Duration(6),
                                     .weight_millis = 0,
                                     .max_ready = 7,
                                     .max_arrivals = 8,
                                     .start_interval = Duration(9)};
  const core::QueueConfig queue{
      .path = "root",
      .is_parent = true,
      .origin = core::QueueOrigin::kPreserved,
      .settings = settings,
      .submitters = {.everyone = true},
      .admins = {.users = {"u"}, .groups = {"g"}},
      .limits = {{.users = {"b", "a"}, .groups = {"*"}, .max = {{"cpu", 10}}, .max_jobs = 11}},
      .child_template = {.max_jobs = 12}};
  const core::RuleStep step{.kind = core::RuleStep::Kind::kTag,
                            .value = "\xff",
                            .create = true,
                            .filter = {.denies = true,
                                       .users = {"u"},
                                       .groups = {"g"},
                                       .user_pattern = "u.*",
                                       .group_pattern = "g.*"}};
  const core::TreeConfig config{
      .queues = {queue, {.path = "root.a"}},
      .rules = {{step, {}}, {step}},
      .preemption = false,
      .quota_preemption = true,
      .node_sort =
          core::NodeSort{.kind = core::NodeSort::Kind::kBinPacking, .weights = {{"gpu", 15}}}};
  ExpectRoundTrip(core::TreeRecord{.config = config, .revision = 13});
  ExpectRoundTrip(core::TreeRecord());
  ExpectRoundTrip(
      core::TreeChange{.config = config, .removal = core::Removal::kPreserve, .revision = 14});
}

}  // namespace
}  // namespace muster::store
