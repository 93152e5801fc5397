#pragma once

#include <cstdint>
#include <string>

#include "core/rollouts/records.h"

// What the attempts of one step say of a canary.
namespace muster::core {

enum class Finding : std::uint8_t {
  kTooFew,      // On the canary.
  kNoBaseline,  // It has failures, and the current version has too few attempts to compare.
  kNoWorse,     // As far as has been seen.
  kLooksWorse,  // But chance could explain that.
  kClearlyWorse,
};

// It may be asked after every attempt. If attempts fail independently, a canary that is within the
// plan's rise is found clearly worse, at any time in any step, in at most one rollout of 100.
Finding Weigh(const Sample& canary, const Sample& current, const RolloutPlan& plan);

// "3 of 40 attempts failed (7.5%)"
std::string Describe(const Sample& sample);

}  // namespace muster::core
