#include "providers/kubernetes/watch.h"

#include <utility>

#include "base/clock.h"
#include "http/backoff.h"

namespace muster::providers::kubernetes {
namespace {

// A watch that lasts this long has worked, though nothing happened and however it ends.
constexpr std::chrono::seconds kLongEnough{10};

// Watches from `version`, again and again, until only a new list will do.
void WatchFrom(std::string version, Api& api, const std::string& owner, const PodListener& listener,
               http::Backoff& backoff, const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    const MonoTime began = MonoNow();
    const std::string from = version;
    const Result<> outcome = api.WatchPods(owner, from, [&](PodEvent event) {
      version = event.version;
      listener.on_event(std::move(event));
    });
    const bool has_worked = version != from || MonoNow() - began > kLongEnough;
    const bool has_expired = !outcome && outcome.error().code == Code::kNotFound;
    if (has_worked) backoff.Reset();
    if (!outcome && !has_worked && !has_expired) {
      listener.on_trouble("cannot watch Pods: " + outcome.error().message);
    }
    backoff.Pause(outcome ? Duration() : outcome.error().retry_after, stop);
    // After etcd is restored, a watch from a version in its future ends without even a bookmark.
    if (has_expired || (outcome && version == from)) return;
  }
}

}  // namespace

void FollowPods(Api& api, const std::string& owner, const PodListener& listener,
                const std::stop_token& stop) {
  http::Backoff backoff;
  while (!stop.stop_requested()) {
    if (Result<PodList> list = api.ListPods(owner)) {
      listener.on_list(std::move(list->pods));
      WatchFrom(list->version, api, owner, listener, backoff, stop);
    } else {
      listener.on_trouble("cannot list Pods: " + list.error().message);
      backoff.Pause(list.error().retry_after, stop);
    }
  }
}

}  // namespace muster::providers::kubernetes
