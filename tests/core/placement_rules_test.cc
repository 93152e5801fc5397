#include <gmock/gmock.h>

#include "core/pool.h"

namespace muster::core {
namespace {

using testing::HasSubstr;
using enum RuleStep::Kind;

class Rules : public testing::Test {
 protected:
  void Use(std::vector<PlacementRule> rules, std::vector<QueueConfig> queues) {
    TreeConfig tree = TreeOf(std::move(queues));
    tree.rules = std::move(rules);
    pool_.Apply(tree);
  }

  // The queue, or else the refusal.
  std::string Place(const std::string& asked, const Owner& owner = {.user = "Ann.B"},
                    const std::map<std::string, std::string>& tags = {}) {
    const Result<Placement> placed =
        pool_.core.Place({.owner = owner, .asked_queue = asked, .tags = tags});
    warning_ = placed ? placed->warning : "";
    return placed ? placed->queue : placed.error().message;
  }

  Pool pool_;
  std::string warning_;
};

TEST_F(Rules, WithNoFileAnyQueueIsMadeOnDemand) {
  EXPECT_EQ(Place(""), "root.default");
  EXPECT_EQ(Place("CI.web"), "root.ci.web");
  EXPECT_EQ(Place("root.x"), "root.x");
  EXPECT_EQ(warning_, "");
  EXPECT_THAT(Place("root"), HasSubstr("is a parent"));
  EXPECT_THAT(Place("default.x"), HasSubstr("is a leaf"));
  EXPECT_THAT(Place("a b"), HasSubstr("not a queue's name"));
  EXPECT_THAT(Place("preserved.x"), HasSubstr("only holds jobs"));
}

TEST_F(Rules, TheLastResortIsTheDefaultQueueAndTheSubmitterIsTold) {
  Use({{{}}}, {{.path = "root.ci"}, {.path = "root.ci.web"}, {.path = "root.default"}});
  EXPECT_EQ(Place("ci.web"), "root.ci.web");
  EXPECT_EQ(Place("typo"), "root.default");
  EXPECT_THAT(warning_, HasSubstr("there is no queue root.typo"));
  EXPECT_EQ(Place("ci"), "root.default");
  EXPECT_THAT(warning_, HasSubstr("is a parent"));
  Use({{{}}}, {{.path = "root.ci"}});
  EXPECT_THAT(Place("typo"), HasSubstr("there is no queue root.typo"));
  EXPECT_THAT(Place(""), HasSubstr("no placement rule"));
}

TEST_F(Rules, ADrainingQueueRefusesInsteadOfFallingBack) {
  Use({{{}}}, {{.path = "root.a"}, {.path = "root.default"}});
  pool_.SubmitTo("root.a", 1);
  Use({{{}}}, {{.path = "root.default"}});
  EXPECT_THAT(Place("a"), HasSubstr("root.a is draining"));
}

TEST_F(Rules, ParentRulesBuildThePathAndDotsInNamesAddNoLevels) {
  Use({{{.kind = kUser, .create = true},
        {.kind = kTag, .value = "team", .create = true},
        {.kind = kFixed, .value = "org.teams", .create = true}},
       {{.kind = kUser, .create = true}, {.kind = kFixed, .value = "root"}}},
      {});
  EXPECT_EQ(Place("", {.user = "Ann.B"}, {{"TEAM", "Web"}}), "root.org.teams.web.ann_dot_b");
  EXPECT_EQ(Place("", {.user = "Ann.B"}, {{"team", "root.full"}}), "root.full.ann_dot_b");
  EXPECT_EQ(Place(""), "root.ann_dot_b");
  EXPECT_EQ(Place("", {.user = "root"}), "root.root");
  EXPECT_THAT(Place("", {.user = "u"}, {{"team", "a b"}}), HasSubstr("not a queue's name"));
}

TEST_F(Rules, AParentRuleMustNotGiveALeafNorAMissingQueueWithoutCreate) {
  Use({{{.kind = kUser, .create = true}, {.kind = kTag, .value = "t"}},
       {{.kind = kFixed, .value = "rooted", .create = true}}},
      {{.path = "root.leaf"}});
  EXPECT_THAT(Place("", {.user = "u"}, {{"t", "leaf"}}), HasSubstr("which is a leaf"));
  EXPECT_EQ(Place("", {.user = "u"}, {{"t", "missing"}}), "root.rooted");
}

TEST_F(Rules, FiltersGoByUserOrAnyGroup) {
  const auto to = [](const char* queue, RuleFilter filter) {
    return PlacementRule{
        {.kind = kFixed, .value = queue, .create = true, .filter = std::move(filter)}};
  };
  Use({to("nobody", {.denies = true}), to("named", {.users = {"ann"}, .groups = {"ops"}}),
       to("bots", {.user_pattern = "bot[0-9]+"}),
       to("rest", {.denies = true, .group_pattern = "^guest"})},
      {});
  EXPECT_EQ(Place("", {.user = "ann"}), "root.named");
  EXPECT_EQ(Place("", {.user = "bob", .groups = {"x", "ops"}}), "root.named");
  EXPECT_EQ(Place("", {.user = "ci-bot7"}), "root.bots");
  EXPECT_EQ(Place("", {.user = "bob"}), "root.rest");
  EXPECT_THAT(Place("", {.user = "bob", .groups = {"guests"}}), HasSubstr("no placement rule"));
}

TEST_F(Rules, AnAclOnAnyAncestorAdmitsAndAFailurePassesTheJobOn) {
  Use({{{.create = true}}, {{.kind = kFixed, .value = "guests"}}},
      {{.path = "root"},
       {.path = "root.guests", .submitters = {.users = {"guest"}}},
       {.path = "root.p",
        .is_parent = true,
        .submitters = {.groups = {"dev"}},
        .admins = {.users = {"lead"}}}});
  EXPECT_EQ(Place("root.p.new", {.user = "u", .groups = {"dev"}}), "root.p.new");
  EXPECT_EQ(Place("root.p.new", {.user = "lead"}), "root.p.new");
  EXPECT_EQ(Place("root.p.new", {.user = "any", .is_admin = true}), "root.p.new");
  EXPECT_EQ(Place("root.p.new", {.user = "guest"}), "root.guests");
  EXPECT_THAT(warning_, HasSubstr("no ACL lets guest"));
  EXPECT_THAT(Place("root.p.new", {.user = "dev"}),
              HasSubstr("no ACL lets dev submit to root.p.new"));
}

}  // namespace
}  // namespace muster::core
