#include "providers/kubernetes/site.h"

#include <utility>

#include "base/clock.h"
#include "http/backoff.h"
#include "providers/kubernetes/watch.h"

namespace muster::providers::kubernetes {
namespace {

// Some steps and reports fall due with time alone.
constexpr std::chrono::milliseconds kTick{500};

}  // namespace

Site::Site(const Blueprint& blueprint, Goal goal, Provider::Reporter report,
           std::function<bool()> may_act)
    : namespace_name_(blueprint.settings.namespace_name),
      owner_(OwnerOf(blueprint)),
      secret_name_(SecretNameOf(blueprint)),
      report_(std::move(report)),
      may_act_(std::move(may_act)),
      login_({blueprint.settings.kubeconfig, blueprint.settings.context},
             Surroundings::OfThisProcess()) {
  // First, or else every Pod would look like no member's.
  Want(std::move(goal));
  watcher_ = std::jthread([this](const std::stop_token& stop) { Watch(stop); });
  actor_ = std::jthread([this](const std::stop_token& stop) { Act(stop); });
}

// Both are told before either is joined, since one may hold the login that the other waits for.
Site::~Site() {
  watcher_.request_stop();
  actor_.request_stop();
}

void Site::Update(const auto& change) {
  const std::lock_guard lock(mutex_);
  change();
  has_changed_ = true;
  changed_.notify_one();
}

void Site::Want(Goal goal) {
  Update([&] { convergence_.Want(std::move(goal), MonoNow()); });
}

void Site::Watch(const std::stop_token& stop) {
  PodListener listener;
  listener.on_list = [&](std::vector<PodState> pods) {
    Update([&] { convergence_.Listed(std::move(pods)); });
  };
  listener.on_event = [&](PodEvent event) {
    using enum PodEvent::Kind;
    if (event.kind == kChanged) Update([&] { convergence_.Saw(std::move(event.pod)); });
    if (event.kind == kDeleted) Update([&] { convergence_.SawDeleted(event.pod); });
  };
  listener.on_trouble = [&](const std::string& message) {
    if (!stop.stop_requested()) Update([&] { convergence_.Troubled(message); });
  };
  Api api(login_, namespace_name_, stop);
  FollowPods(api, owner_, listener, stop);
}

void Site::Act(const std::stop_token& stop) {
  Api api(login_, namespace_name_, stop);
  http::Backoff backoff;
  while (!stop.stop_requested()) {
    for (const Step& step : AwaitSteps(stop)) {
      if (!may_act_()) break;
      const Result<> outcome = Take(step, api);
      if (stop.stop_requested()) return;
      Update([&] { convergence_.Took(step, outcome, MonoNow()); });
      if (!outcome && CallsForPause(outcome.error())) {
        backoff.Pause(outcome.error().retry_after, stop);
        break;
      }
      backoff.Reset();
    }
  }
}

std::vector<Step> Site::AwaitSteps(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, stop, kTick, [&] { return has_changed_; });
  has_changed_ = false;
  std::vector<Step> steps = convergence_.Plan(MonoNow());
  std::vector<core::ProviderReport> reports = convergence_.TakeReports(MonoNow());
  lock.unlock();
  for (core::ProviderReport& report : reports) report_(std::move(report));
  return steps;
}

Result<> Site::Take(const Step& step, Api& api) const {
  const Member& member = step.member;
  switch (step.kind) {
    using enum Step::Kind;
    case kProtect: return api.MarkPod(step.pod, /*safe_to_evict=*/false);
    case kExpose: return api.MarkPod(step.pod, /*safe_to_evict=*/true);
    case kCreate: return api.CreatePod(PodManifest(*member.blueprint, member.view.record));
    case kDelete: return api.DeletePod(step.pod);
    case kWriteSecret: return api.WriteSecret(secret_name_, SecretManifest(*member.blueprint));
    case kDeleteSecret: return api.DeleteSecret(secret_name_);
    case kLook: {
      MUSTER_ASSIGN(const PodState pod, api.ReadPod(step.name));
      if (pod.owner != owner_) return Fail(Code::kAlreadyExists, "it is another's");
      return {};
    }
  }
  std::unreachable();
}

}  // namespace muster::providers::kubernetes
