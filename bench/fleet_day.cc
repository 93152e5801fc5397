// A model of a cluster around the core's own sizing, retiring and gathering. docs/benchmarks.md
// states its assumptions.
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <random>

#include "core/fleets/reconcile.h"
#include "core/fleets/sizing.h"
#include "fleet_load.h"

namespace muster::bench {
namespace {

using namespace std::chrono_literals;
using State = core::Member::State;

constexpr int kTickSeconds = 10;
constexpr int kDaySeconds = 86'400;
constexpr int kBootSeconds = 20;
constexpr std::int64_t kNodeSlots = 8;
constexpr std::size_t kNodes = 200;
constexpr double kQuietestLoad = 20;  // Tasks that run at once.
constexpr double kBusiestLoad = 400;
constexpr double kMedianTaskSeconds = 300;
const core::FleetPolicy kPolicy{
    .autoscale = core::Autoscale{.min_idle = {10, true}, .max_idle = {20, true}}, .cooldown = 120s};

enum class Order : std::uint8_t { kAgones, kMuster, kMusterGathering };

struct Pod {
  core::NodeLoad* node = nullptr;
  State state = State::kStarting;
  int since = 0;
  int until = 0;
  bool is_gathering = false;
};

class Day {
 public:
  Day(Order order, std::uint32_t seed) : order_(order), random_(seed) {
    for (std::size_t i = 0; i < kNodes; ++i) nodes_[i].name = fmt::format("{:03}", i);
  }

  void Play() {
    for (; now_ < kDaySeconds; now_ += kTickSeconds) {
      for (Pod& pod : pods_) {
        if (pod.state != State::kIdle && pod.until <= now_)
          pod = {pod.node, State::kIdle, now_, 0, pod.is_gathering};
      }
      Arrive();
      Place();
      Scale();
      const auto used =
          std::ranges::count_if(nodes_, [](const auto& node) { return node.workers > 0; });
      node_hours += static_cast<double>(used * kTickSeconds) / 3600;
    }
  }

  double node_hours = 0;

 private:
  void Arrive() {
    const double rise = (1 - std::cos(2 * std::numbers::pi * now_ / kDaySeconds)) / 2;
    const double load = std::lerp(kQuietestLoad, kBusiestLoad, rise);
    std::lognormal_distribution<double> length(std::log(kMedianTaskSeconds), 1);
    const double mean_length = kMedianTaskSeconds * std::exp(0.5);
    for (int left = std::poisson_distribution<int>(load / mean_length * kTickSeconds)(random_);
         left > 0; --left)
      waiting_.push_back(static_cast<int>(length(random_)));
  }

  // On the node with the most busy workers, and then the most workers: both systems do so.
  void Place() {
    std::array<int, kNodes> busy{};
    for (const Pod& pod : pods_)
      busy[pod.node - nodes_.data()] += pod.state == State::kBusy ? 1 : 0;
    while (!waiting_.empty() && !pods_.empty()) {
      Pod& best = *std::ranges::max_element(pods_, {}, [&](const Pod& pod) {
        return std::tuple(pod.state == State::kIdle, busy[pod.node - nodes_.data()],
                          pod.node->workers);
      });
      if (best.state != State::kIdle) return;
      best.state = State::kBusy;
      best.until = now_ + waiting_.front();
      waiting_.erase(waiting_.begin());
      ++busy[best.node - nodes_.data()];
    }
  }

  // By default on the fullest node that has room.
  void Start(const core::NodeLoad* host = nullptr) {
    core::NodeLoad& node = host != nullptr
                               ? nodes_[host - nodes_.data()]
                               : *std::ranges::max_element(nodes_, {}, [](const auto& one) {
                                   return one.workers < kNodeSlots ? one.workers : -1;
                                 });
    ++node.workers;
    pods_.push_back({&node, State::kStarting, now_, now_ + kBootSeconds, host != nullptr});
  }

  // By the ready and busy workers on the node, then its name, then those that are starting.
  [[nodiscard]] core::Picks AgonesVictims(std::int64_t count) const {
    std::array<int, kNodes> load{};
    core::Picks picks;
    for (std::size_t i = 0; i < pods_.size(); ++i) {
      load[pods_[i].node - nodes_.data()] += pods_[i].state == State::kStarting ? 0 : 1;
      if (pods_[i].state != State::kBusy) picks.push_back(i);
    }
    std::ranges::stable_sort(picks, {}, [&](std::size_t i) {
      return std::tuple(load[pods_[i].node - nodes_.data()], pods_[i].node, pods_[i].state);
    });
    picks.resize(std::min(count, std::ssize(picks)));
    return picks;
  }

  void Scale() {
    if (std::ranges::none_of(pods_, [](const Pod& pod) {
          return pod.is_gathering && pod.state == State::kStarting;
        })) {
      for (Pod& pod : pods_) pod.is_gathering = false;
    }
    const std::int64_t needed =
        std::ranges::count(pods_, State::kBusy, &Pod::state) + std::ssize(waiting_);
    const std::int64_t size = damper_.Follow(WithBuffer(*kPolicy.autoscale, damper_.size(), needed),
                                             MonoTime(now_ * 1s), kPolicy.cooldown);
    const auto goal =
        core::Goal::Of(size + std::ranges::count(pods_, true, &Pod::is_gathering), kPolicy);
    std::vector<core::Member> members;
    members.reserve(pods_.size());
    for (const Pod& pod : pods_) {
      members.push_back(
          {.state = pod.state,
           .node = pod.node,
           .is_settled = pod.state == State::kIdle && (now_ - pod.since) * 1s >= kPolicy.cooldown});
    }
    core::Reconciliation plan = Reconcile(members, goal);
    if (order_ == Order::kAgones) plan.retire = AgonesVictims(std::ssize(plan.retire));
    if (order_ == Order::kMusterGathering) {
      for (const core::NodeLoad* host : Gather(members, goal, kNodeSlots)) Start(host);
    }
    for (const std::size_t i : plan.retire) --std::exchange(pods_[i].node, nullptr)->workers;
    std::erase_if(pods_, [](const Pod& pod) { return pod.node == nullptr; });
    for (std::int64_t i = 0; i < plan.start; ++i) Start();
  }

  const Order order_;
  std::mt19937_64 random_;
  int now_ = 0;
  std::array<core::NodeLoad, kNodes> nodes_;
  std::vector<Pod> pods_;
  std::vector<int> waiting_;  // How long each will run.
  core::Damper damper_;
};

}  // namespace

Result<std::string> MeasureDays(std::uint32_t days) {
  std::array<double, 3> sums{};
  std::uint32_t days_worse = 0;
  for (std::uint32_t seed = 1; seed <= days; ++seed) {
    std::array<double, 3> hours{};
    for (const Order order : {Order::kAgones, Order::kMuster, Order::kMusterGathering}) {
      Day day(order, seed);
      day.Play();
      sums[Number(order)] += (hours[Number(order)] = day.node_hours) / days;
    }
    days_worse += std::max(hours[1], hours[2]) > hours[0] ? 1 : 0;
  }
  return fmt::format(
      R"("agones_node_hours": {:.1f}, "packed_node_hours": {:.1f}, "gathering_node_hours": {:.1f}, "days_worse": {})",
      sums[0], sums[1], sums[2], days_worse);
}

}  // namespace muster::bench
