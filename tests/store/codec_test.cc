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
                                                      .stderr_digest = "e"}}};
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
                           .created_at = WallTime(Duration(1))});
}

TEST(Codec, KeepsAGangAndWhatItsMembersAskFor) {
  ExpectRoundTrip(core::JobRecord{
      .round = JobId{1},
      .handicap = Duration(2),
      .gang =
          core::GangRecord{.rules = {.spread = true, .same = "rack"},
                           .tries = {.starts = 3, .failures = 4, .losses = 5, .has_started = true},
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
