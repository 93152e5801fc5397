#include "muster/stored/records.pb.h"
#include "store/codec.h"
#include "store/micros.h"
#include "store/profile_codec.h"
#include "store/seal.h"

namespace muster::store {
namespace {

using stored::Fleet;

void Fill(Fleet::Amount& out, core::Amount amount) {
  out.set_value(amount.value);
  out.set_is_percent(amount.is_percent);
}

core::Amount Read(const Fleet::Amount& in) {
  return {.value = in.value(), .is_percent = in.is_percent()};
}

void Fill(Fleet::Autoscale& out, const core::Autoscale& autoscale) {
  out.set_min(autoscale.min);
  out.set_max(autoscale.max);
  Fill(*out.mutable_min_idle(), autoscale.min_idle);
  Fill(*out.mutable_max_idle(), autoscale.max_idle);
}

core::Autoscale Read(const Fleet::Autoscale& in) {
  return {.min = in.min(),
          .max = in.max(),
          .min_idle = Read(in.min_idle()),
          .max_idle = Read(in.max_idle())};
}

void Fill(Fleet::Policy& out, const core::FleetPolicy& policy) {
  out.set_scheduling(Number(policy.scheduling));
  out.set_size(policy.size);
  if (policy.autoscale) Fill(*out.mutable_autoscale(), *policy.autoscale);
  out.set_cooldown(policy.cooldown.count());
  Fill(*out.mutable_max_surge(), policy.max_surge);
  Fill(*out.mutable_max_unavailable(), policy.max_unavailable);
  out.set_start_timeout(policy.start_timeout.count());
}

core::FleetPolicy Read(const Fleet::Policy& in) {
  core::FleetPolicy policy{.scheduling = static_cast<core::Scheduling>(in.scheduling()),
                           .size = in.size(),
                           .cooldown = Duration(in.cooldown()),
                           .max_surge = Read(in.max_surge()),
                           .max_unavailable = Read(in.max_unavailable()),
                           .start_timeout = Duration(in.start_timeout())};
  if (in.has_autoscale()) policy.autoscale = Read(in.autoscale());
  return policy;
}

void Fill(Fleet::Template& out, core::TemplateId id, const core::TemplateRecord& record) {
  out.set_id(Number(id));
  FillProfile(*out.mutable_worker(), record.made_from.worker);
  out.set_can_choose_node(record.made_from.can_choose_node);
  out.set_has_one_node(record.made_from.has_one_node);
  out.set_settings(record.made_from.settings);
  if (record.seen) FillProfile(*out.mutable_seen(), *record.seen);
  out.set_desired(record.desired);
}

core::TemplateRecord Read(const Fleet::Template& in) {
  core::TemplateRecord record{.made_from = {.worker = ReadProfile(in.worker()),
                                            .can_choose_node = in.can_choose_node(),
                                            .has_one_node = in.has_one_node(),
                                            .settings = in.settings()},
                              .desired = in.desired()};
  if (in.has_seen()) record.seen = ReadProfile(in.seen());
  return record;
}

}  // namespace

std::string Encode(const core::FleetRecord& record) {
  Fleet out;
  out.set_name(record.name);
  Fill(*out.mutable_policy(), record.policy);
  for (const auto& [id, each] : record.templates) Fill(*out.add_templates(), id, each);
  if (record.size_by_hand) out.set_size_by_hand(*record.size_by_hand);
  out.set_is_deleted(record.is_deleted);
  out.set_reason(record.reason);
  out.set_scaled_at(Micros(record.scaled_at));
  out.set_failures(record.failures);
  out.set_failed_at(Micros(record.failed_at));
  out.set_problem(record.problem);
  return Seal(out);
}

bool Decode(std::string_view bytes, core::FleetRecord& record) {
  Fleet in;
  if (!Unseal(bytes, in)) return false;
  record = {.name = in.name(),
            .policy = Read(in.policy()),
            .is_deleted = in.is_deleted(),
            .reason = in.reason(),
            .scaled_at = Instant(in.scaled_at()),
            .failures = in.failures(),
            .failed_at = Instant(in.failed_at()),
            .problem = in.problem()};
  for (const Fleet::Template& each : in.templates()) {
    record.templates.emplace(core::TemplateId{each.id()}, Read(each));
  }
  if (in.has_size_by_hand()) record.size_by_hand = in.size_by_hand();
  return true;
}

std::string Encode(const core::MemberRecord& record) {
  stored::Member out;
  out.set_name(record.name);
  out.set_fleet(record.fleet);
  out.set_made_from(Number(record.made_from));
  out.set_phase(Number(record.phase));
  out.set_ordered_at(Micros(record.ordered_at));
  out.set_node(record.node);
  out.set_is_gathering(record.is_gathering);
  return Seal(out);
}

bool Decode(std::string_view bytes, core::MemberRecord& record) {
  stored::Member in;
  if (!Unseal(bytes, in)) return false;
  record = {.name = in.name(),
            .fleet = in.fleet(),
            .made_from = core::TemplateId{in.made_from()},
            .phase = static_cast<core::MemberPhase>(in.phase()),
            .ordered_at = Instant(in.ordered_at()),
            .node = in.node(),
            .is_gathering = in.is_gathering()};
  return true;
}

}  // namespace muster::store
