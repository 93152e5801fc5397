#pragma once

// What Muster writes on a Pod and reads back. Pods outlive the server, so these cannot change.
namespace muster::providers::kubernetes {

constexpr const char* kWorkerContainer = "worker";
// Its value stands for one fleet of one partition of one installation.
constexpr const char* kOwnerLabel = "muster/owner";
constexpr const char* kSafeToEvict = "cluster-autoscaler.kubernetes.io/safe-to-evict";

}  // namespace muster::providers::kubernetes
