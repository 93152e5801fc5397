#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "providers/kubernetes/json.h"
#include "providers/kubernetes/manifests.h"
#include "providers/kubernetes/names.h"
#include "providers/kubernetes/pod_state.h"

namespace muster::providers::kubernetes {
namespace {

using testing::HasSubstr;
using testing::Not;

class KubernetesManifest : public testing::Test {
 protected:
  [[nodiscard]] Json Pod() const { return Parse(PodManifest(blueprint_, member_)); }
  // As text, which a failure can show.
  [[nodiscard]] std::string Part(const std::string& pointer) const {
    const Json pod = Pod();
    const Json::json_pointer path(pointer);
    return pod.contains(path) ? Print(pod[path]) : "absent";
  }

  Blueprint blueprint_{.fleet = "ci",
                       .access = {.server = "head:7420", .token = "hush", .partition = "default"},
                       .capacity = {.cpu_millis = 1500},
                       .settings = {.image = "worker:v1"}};
  core::MemberRecord member_{.name = "ci-1"};
};

TEST_F(KubernetesManifest, AsksForWhatTheTemplateOffers) {
  EXPECT_EQ(Part("/spec/containers/0/resources/requests"), R"({"cpu":"1500m"})");
  blueprint_.capacity = {.cpu_millis = 1, .memory_bytes = 1024, .gpu_millis = 2 * kWholeGpu};
  EXPECT_EQ(Part("/spec/containers/0/resources/limits"),
            R"({"cpu":"1m","memory":"1024","nvidia.com/gpu":"2"})");
}

TEST_F(KubernetesManifest, TheTokenAndTheCaAreInTheSecretAlone) {
  blueprint_.access.tls_ca = "PEM";
  EXPECT_THAT(Part(""), testing::AllOf(Not(HasSubstr("hush")), Not(HasSubstr("PEM"))));
  EXPECT_EQ(Part("/spec/automountServiceAccountToken"), "false");
  const Json secret = Parse(SecretManifest(blueprint_));
  EXPECT_EQ(Print(At(secret, "data")), R"({"ca.pem":"UEVN","token":"aHVzaA=="})");
  EXPECT_EQ(Part("/spec/volumes/0/secret/secretName"), Print(At(secret, "metadata", "name")));
}

TEST_F(KubernetesManifest, PackedAttractsAndDistributedSpreads) {
  EXPECT_THAT(Part("/spec/affinity/podAffinity"), HasSubstr(R"("weight":100)"));
  EXPECT_EQ(Part("/spec/topologySpreadConstraints"), "absent");
  blueprint_.scheduling = core::Scheduling::kDistributed;
  EXPECT_EQ(Part("/spec/affinity"), "absent");
  EXPECT_EQ(Part("/spec/topologySpreadConstraints/0/whenUnsatisfiable"), R"("ScheduleAnyway")");
}

TEST_F(KubernetesManifest, TheFilesPodIsMergedByNameAndCannotUndoWhatMusterReliesOn) {
  blueprint_.settings.pod = R"({
    "metadata": {"name": "x", "namespace": "y", "labels": {"team": "a", "muster/owner": "z"}},
    "spec": {"restartPolicy": "Always", "affinity": null, "containers": [
      {"name": "sidecar", "image": "s"},
      {"name": "worker", "resources": {"limits": {"cpu": null}},
       "env": [{"name": "MUSTER_FLEET", "value": "mine"}]}]}})";
  EXPECT_EQ(Part("/metadata/name"), R"("ci-1")");
  EXPECT_EQ(Part("/metadata/namespace"), "absent");
  EXPECT_EQ(Part("/metadata/labels/team"), R"("a")");
  EXPECT_EQ(StateOf(Pod()).owner, OwnerOf(blueprint_));
  EXPECT_EQ(Part("/spec/restartPolicy"), R"("Never")");
  EXPECT_EQ(Part("/spec/affinity"), "absent");
  EXPECT_EQ(Part("/spec/containers/0/image"), R"("worker:v1")");
  EXPECT_EQ(Part("/spec/containers/0/resources"), R"({"limits":{},"requests":{"cpu":"1500m"}})");
  EXPECT_EQ(Part("/spec/containers/0/env/0/value"), R"("mine")");
  EXPECT_EQ(Part("/spec/containers/0/env/1/name"), R"("MUSTER_WORKER")");
  EXPECT_EQ(Part("/spec/containers/1"), R"({"image":"s","name":"sidecar"})");
}

TEST_F(KubernetesManifest, AGatheringMemberNeedsItsNodeInEveryTerm) {
  const std::string terms =
      "/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/"
      "nodeSelectorTerms";
  const std::string fields =
      R"("matchFields":[{"key":"metadata.name","operator":"In","values":["n1"]}])";
  member_.node = "n1";
  EXPECT_EQ(Part(terms), "absent");
  member_.is_gathering = true;
  EXPECT_EQ(Part(terms), "[{" + fields + "}]");

  Json own;
  own[Json::json_pointer(terms)] = Parse(R"([{"matchExpressions": [1]}, {}])");
  blueprint_.settings.pod = Print(own);
  EXPECT_EQ(Part(terms), R"([{"matchExpressions":[1],)" + fields + "},{" + fields + "}]");
}

TEST_F(KubernetesManifest, APodOfTheWrongShapeIsLeftForKubernetesToRefuse) {
  member_.is_gathering = true;
  for (const char* pod : {R"({"spec": 1, "metadata": []})", R"({"spec": {"affinity": "x"}})",
                          R"({"spec": {"containers": [1, {"name": 2}]}})"}) {
    blueprint_.settings.pod = pod;
    EXPECT_EQ(Part("/metadata/name"), R"("ci-1")") << pod;
  }
}

TEST_F(KubernetesManifest, OwnersDifferByTokenAndSecretsByPlaceToo) {
  Blueprint other = blueprint_;
  other.settings.image = "worker:v2";
  EXPECT_EQ(SecretNameOf(other), SecretNameOf(blueprint_));
  other.settings.namespace_name = "default";
  EXPECT_NE(SecretNameOf(other), SecretNameOf(blueprint_));
  EXPECT_EQ(OwnerOf(other), OwnerOf(blueprint_));
  other.access.token = "another installation's";
  EXPECT_NE(OwnerOf(other), OwnerOf(blueprint_));
}

TEST_F(KubernetesManifest, AnyPartitionMakesAValidLabel) {
  blueprint_.access.partition = "_a b_";
  EXPECT_EQ(Part("/metadata/labels/muster~1partition"), R"("a-b")");
  blueprint_.access.partition = "__";
  EXPECT_EQ(Part("/metadata/labels/muster~1partition"), R"("")");
}

TEST_F(KubernetesManifest, TheFileMayFixEviction) {
  EXPECT_EQ(StateOf(Pod()).safe_to_evict, false);
  EXPECT_FALSE(FixesEviction(blueprint_.settings));
  blueprint_.settings.pod = Print({{"metadata", {{"annotations", {{kSafeToEvict, "true"}}}}}});
  EXPECT_EQ(StateOf(Pod()).safe_to_evict, true);
  EXPECT_TRUE(FixesEviction(blueprint_.settings));
}

PodState WithStatus(std::string_view status) { return StateOf({{"status", Parse(status)}}); }

TEST(KubernetesPodState, SaysHowAWorkerEnded) {
  EXPECT_EQ(WithStatus(R"({"phase": "Running"})").ending, "");
  EXPECT_EQ(WithStatus(R"({"phase": "Succeeded"})").ending, "finished");
  EXPECT_EQ(
      WithStatus(R"({"phase": "Failed", "reason": "Evicted", "message": "No disk. "})").ending,
      "failed: Evicted: No disk.");
  EXPECT_EQ(WithStatus(R"({"phase": "Running", "containerStatuses": [
      {"name": "sidecar", "state": {"terminated": {"exitCode": 1}}},
      {"name": "worker", "state": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}}]})")
                .ending,
            "exited with code 137: OOMKilled");
  EXPECT_EQ(WithStatus(R"({"phase": "Failed", "initContainerStatuses": [{"name": "fetch",
      "state": {"terminated": {"exitCode": 1, "reason": "Error", "message": "404\n"}}}]})")
                .ending,
            "failed in the init container fetch: 404");
}

TEST(KubernetesPodState, SaysWhyAWorkerWaits) {
  const auto waiting = [](const std::string& reason) {
    return WithStatus(R"({"containerStatuses": [{"state": {"waiting": {"reason": ")" + reason +
                      R"(", "message": "no such image"}}}]})");
  };
  EXPECT_EQ(waiting("ContainerCreating").obstacle, "");
  EXPECT_EQ(waiting("ErrImagePull").obstacle, "cannot start: ErrImagePull: no such image");
  const PodState pending = WithStatus(R"({"conditions": [
      {"type": "PodScheduled", "reason": "Unschedulable", "message": "0/3 nodes"}]})");
  EXPECT_TRUE(pending.is_unschedulable);
  EXPECT_EQ(pending.obstacle, "cannot be scheduled: 0/3 nodes");
}

TEST(KubernetesPodState, TakesAnyJson) {
  for (const char* text : {"1", "[]", R"({"metadata": 1, "status": {"conditions": [1, {}]}})"}) {
    EXPECT_EQ(StateOf(Parse(text)).name, "");
  }
}

}  // namespace
}  // namespace muster::providers::kubernetes
