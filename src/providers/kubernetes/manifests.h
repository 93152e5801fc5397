#pragma once

#include <string>

#include "base/resources.h"
#include "config/fleet_settings.h"
#include "core/fleets/records.h"
#include "providers/provider.h"

// What Muster asks Kubernetes to make, as JSON. These are pure functions.
namespace muster::providers::kubernetes {

// What the Pods of one template have in common.
struct Blueprint {
  std::string fleet;
  core::Scheduling scheduling = core::Scheduling::kPacked;
  Access access;
  Resources capacity;
  config::KubernetesProvider settings;
};

// The value of kOwnerLabel. It comes from the token, so no other installation has the same.
std::string OwnerOf(const Blueprint& blueprint);
// The same for all the templates of a fleet that name the same credentials and namespace. Those
// that name one place in two ways get a Secret each, so that neither deletes the other's.
std::string SecretNameOf(const Blueprint& blueprint);
// Whether the fleet file gives kSafeToEvict a value of its own.
bool FixesEviction(const config::KubernetesProvider& settings);

std::string PodManifest(const Blueprint& blueprint, const core::MemberRecord& member);
std::string SecretManifest(const Blueprint& blueprint);

}  // namespace muster::providers::kubernetes
