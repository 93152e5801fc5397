// An ordinary test, repeated after every attempt, would in the end condemn any canary. This is a
// mixture likelihood ratio instead. Under the true rates it is a martingale, so by Ville's
// inequality the chance that it ever reaches 1/a is at most a.
#include "core/rollouts/evidence.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

namespace muster::core {
namespace {

constexpr double kChanceOfFalseAlarm = 0.01;
constexpr int kBisections = 50;

struct Observed {
  explicit Observed(const Sample& sample)
      : attempts(static_cast<double>(sample.attempts)),
        failures(static_cast<double>(sample.failures)) {}

  [[nodiscard]] double rate() const { return failures / attempts; }

  // The log of how much likelier it is under the Krichevsky-Trofimov mixture of all rates than
  // under this one. That mixture is known to be within 2 sqrt(n) of the best single rate.
  [[nodiscard]] double Surprise(double true_rate) const {
    const auto part = [&](double count, double chance) {
      return count == 0 ? 0 : count * std::log(count / (attempts * chance));
    };
    return part(failures, true_rate) + part(attempts - failures, 1 - true_rate) -
           std::log(2 * std::sqrt(attempts));
  }
  // Of the surprise, with the rate.
  [[nodiscard]] double Slope(double true_rate) const {
    return (attempts * true_rate - failures) / (true_rate * (1 - true_rate));
  }

  double attempts;
  double failures;
};

// Under the pair of rates that is kindest to the canary. It looks worse, so that pair is exactly
// `rise` apart, and the surprise is convex along that line.
double LeastSurprise(const Observed& canary, const Observed& current, double rise) {
  double low = current.rate();
  double high = canary.rate() - rise;
  for (int i = 0; i < kBisections; ++i) {
    const double middle = (low + high) / 2;
    (canary.Slope(middle + rise) + current.Slope(middle) < 0 ? low : high) = middle;
  }
  const double rate = (low + high) / 2;
  return canary.Surprise(std::min(rate + rise, 1.0)) + current.Surprise(rate);
}

}  // namespace

Finding Weigh(const Sample& canary, const Sample& current, const RolloutPlan& plan) {
  if (canary.attempts < plan.min_sample) return Finding::kTooFew;
  const double rise = static_cast<double>(plan.max_rise_millionths) / kMillion;
  const Observed ours(canary);
  const Observed theirs(current);
  if (ours.rate() <= rise) return Finding::kNoWorse;
  if (current.attempts == 0) return Finding::kNoBaseline;

  const bool looks_worse = ours.rate() > theirs.rate() + rise;
  const auto steps = static_cast<double>(plan.steps.size());
  if (looks_worse && LeastSurprise(ours, theirs, rise) >= std::log(steps / kChanceOfFalseAlarm))
    return Finding::kClearlyWorse;
  if (current.attempts < plan.min_sample) return Finding::kNoBaseline;
  return looks_worse ? Finding::kLooksWorse : Finding::kNoWorse;
}

std::string Describe(const Sample& sample) {
  if (sample.attempts == 0) return "no attempt has ended";
  return fmt::format("{} of {} attempts failed ({:.3g}%)", sample.failures, sample.attempts,
                     100 * Observed(sample).rate());
}

}  // namespace muster::core
