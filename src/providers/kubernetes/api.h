#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "base/result.h"
#include "http/client.h"
#include "providers/kubernetes/login.h"
#include "providers/kubernetes/pod_state.h"

namespace muster::providers::kubernetes {

// How long the API server is told to go on trying to create a Pod.
constexpr std::chrono::seconds kCreateTimeout{20};

struct PodList {
  std::vector<PodState> pods;
  std::string version;  // To watch from.
};

struct PodEvent {
  enum class Kind : std::uint8_t { kChanged, kDeleted, kBookmark };
  Kind kind = Kind::kChanged;
  PodState pod;
  std::string version;  // To resume from.
};

// The calls that Muster makes in one namespace. They block, and are for one thread.
//
// An error has the API server's own words, and one of these codes:
//   kInvalid, kPermissionDenied    It refuses, and would again.
//   kNotFound                      No such object, or no such version of a list any more.
//   kAlreadyExists, kConflict      The object is not as the call supposed.
//   kExhausted                     It asks for a pause.
//   kUnavailable                   The call may or may not have had its effect.
// Any other means that the call was not made.
class Api {
 public:
  // An empty namespace stands for that of the credentials.
  Api(Login& login, std::string namespace_name, const std::stop_token& stop);

  Result<PodList> ListPods(const std::string& owner);
  // Returns when the API server ends the watch, as it does every few minutes.
  Result<> WatchPods(const std::string& owner, const std::string& version,
                     const std::function<void(PodEvent)>& on_event);
  // Never from a cache.
  Result<PodState> ReadPod(const std::string& name);
  Result<> CreatePod(std::string_view manifest);
  // These two spare another Pod that has taken the name.
  Result<> MarkPod(const PodState& pod, bool safe_to_evict);
  Result<> DeletePod(const PodState& pod);

  // Creates or updates it.
  Result<> WriteSecret(const std::string& name, std::string_view manifest);
  Result<> DeleteSecret(const std::string& name);

 private:
  // The target is relative to the namespace.
  Result<std::string> Call(http::Request request);

  Login& login_;
  const std::string namespace_name_;
  const std::stop_token stop_;
  const std::unique_ptr<http::Client> client_;
};

}  // namespace muster::providers::kubernetes
