#include "providers/kubernetes/kubernetes_provider.h"

#include <map>
#include <utility>

#include "base/clock.h"
#include "providers/kubernetes/site.h"

namespace muster::providers {
namespace kubernetes {
namespace {

// A site with no members stays this long, to delete a Pod that was slow to be created.
constexpr std::chrono::minutes kLinger{1};

// What follows from a template.
struct Design {
  std::shared_ptr<const Blueprint> blueprint;
  bool fixes_eviction = false;
  std::string site;
};

Result<Design> DesignOf(const Wanted& wanted, const core::Template& made_from) {
  MUSTER_ASSIGN(const auto settings, config::DecodeFleetSettings(made_from.settings));
  const auto* own = std::get_if<config::KubernetesProvider>(&settings.provider);
  if (own == nullptr) return Fail(Code::kInvalid, "its template is not for Kubernetes");
  const auto blueprint = std::make_shared<const Blueprint>(
      Blueprint{wanted.fleet, wanted.scheduling, wanted.access, made_from.worker.capacity, *own});
  return Design{blueprint, FixesEviction(*own), SecretNameOf(*blueprint)};
}

// Deals a fleet's members to the sites that their templates name.
class SiteDealer final : public Provider {
 public:
  explicit SiteDealer(Reporter report) : report_(std::move(report)) {}

  void Converge(const Wanted& wanted) override {
    const MonoTime now = MonoNow();
    for (auto& [key, goal] : Deal(wanted)) {
      Place& place = places_[key];
      if (!goal.members.empty()) place.needed_at = now;
      if (place.site) {
        place.site->Want(std::move(goal));
      } else {
        const std::shared_ptr<const Blueprint> blueprint = goal.members.front().blueprint;
        place.site =
            std::make_unique<Site>(*blueprint, std::move(goal), report_, wanted.tenure.is_held);
      }
    }
    std::erase_if(places_, [&](const auto& each) { return now - each.second.needed_at > kLinger; });
  }

 private:
  struct Place {
    std::unique_ptr<Site> site;
    MonoTime needed_at;
  };

  // A goal for each site that exists or is needed.
  std::map<std::string, Goal> Deal(const Wanted& wanted) const {
    std::map<std::string, Goal> goals;
    for (const auto& [key, place] : places_) goals[key];
    std::map<core::TemplateId, Result<Design>> designs;
    for (const auto& [view, made_from] : wanted.members) {
      const core::MemberRecord& record = view.record;
      auto [known, is_new] = designs.try_emplace(record.made_from);
      Result<Design>& design = known->second;
      if (is_new) design = DesignOf(wanted, *made_from);
      if (design) {
        goals[design->site].members.push_back(
            {.view = view,
             .blueprint = design->blueprint,
             .fixes_eviction = design->fixes_eviction,
             .is_inherited = record.ordered_at < wanted.tenure.began});
      } else {
        report_({.kind = core::ProviderReport::Kind::kTrouble,
                 .member = record.name,
                 .message = design.error().message});
      }
    }
    for (auto& [key, goal] : goals) {
      for (const auto& [view, made_from] : wanted.members) {
        const Result<Design>& design = designs.at(view.record.made_from);
        if (!design || design->site != key) goal.elsewhere.insert(view.record.name);
      }
    }
    return goals;
  }

  const Reporter report_;
  std::map<std::string, Place> places_;
};

}  // namespace
}  // namespace kubernetes

std::unique_ptr<Provider> MakeKubernetesProvider(Provider::Reporter report) {
  return std::make_unique<kubernetes::SiteDealer>(std::move(report));
}

}  // namespace muster::providers
