#include "muster/stored/records.pb.h"
#include "store/codec.h"
#include "store/seal.h"

namespace muster::store {
namespace {

using stored::Tree;
using Amounts = google::protobuf::RepeatedPtrField<Tree::Amount>;

void Fill(Amounts& out, const core::Quota& quota) {
  for (const auto& [type, amount] : quota) {
    Tree::Amount& entry = *out.Add();
    entry.set_type(type);
    entry.set_amount(amount);
  }
}

core::Quota Read(const Amounts& in) {
  core::Quota quota;
  for (const Tree::Amount& entry : in) quota.emplace(entry.type(), entry.amount());
  return quota;
}

// ACLs, limits and filters all name users and groups.
void FillNames(auto& out, const auto& source) {
  out.mutable_users()->Assign(source.users.begin(), source.users.end());
  out.mutable_groups()->Assign(source.groups.begin(), source.groups.end());
}

template <typename Value>
Value WithNames(const auto& in, Value value) {
  value.users = {in.users().begin(), in.users().end()};
  value.groups = {in.groups().begin(), in.groups().end()};
  return value;
}

void Fill(Tree::Acl& out, const core::Acl& acl) {
  out.set_everyone(acl.everyone);
  FillNames(out, acl);
}

core::Acl Read(const Tree::Acl& in) { return WithNames(in, core::Acl{.everyone = in.everyone()}); }

void Fill(Tree::Settings& out, const core::QueueSettings& settings) {
  Fill(*out.mutable_guaranteed(), settings.guaranteed);
  Fill(*out.mutable_max(), settings.max);
  out.set_max_jobs(settings.max_jobs);
  out.set_order(Number(settings.order));
  out.set_priority_first(settings.priority_first);
  out.set_priority_fence(settings.priority_fence);
  out.set_priority_offset(settings.priority_offset);
  out.set_preemption(Number(settings.preemption));
  out.set_preemption_delay(settings.preemption_delay.count());
  out.set_quota_preemption_delay(settings.quota_preemption_delay.count());
  if (settings.weight_millis) out.set_weight_millis(*settings.weight_millis);
  if (settings.max_ready) out.set_max_ready(*settings.max_ready);
  if (settings.max_arrivals) out.set_max_arrivals(*settings.max_arrivals);
  out.set_start_interval(settings.start_interval.count());
}

core::QueueSettings Read(const Tree::Settings& in) {
  core::QueueSettings settings{.guaranteed = Read(in.guaranteed()),
                               .max = Read(in.max()),
                               .max_jobs = in.max_jobs(),
                               .order = static_cast<core::JobOrder>(in.order()),
                               .priority_first = in.priority_first(),
                               .priority_fence = in.priority_fence(),
                               .priority_offset = in.priority_offset(),
                               .preemption = static_cast<core::PreemptionPolicy>(in.preemption()),
                               .preemption_delay = Duration(in.preemption_delay()),
                               .quota_preemption_delay = Duration(in.quota_preemption_delay()),
                               .start_interval = Duration(in.start_interval())};
  if (in.has_weight_millis()) settings.weight_millis = in.weight_millis();
  if (in.has_max_ready()) settings.max_ready = in.max_ready();
  if (in.has_max_arrivals()) settings.max_arrivals = in.max_arrivals();
  return settings;
}

void Fill(Tree::Queue& out, const core::QueueConfig& queue) {
  out.set_path(queue.path);
  out.set_is_parent(queue.is_parent);
  out.set_origin(Number(queue.origin));
  Fill(*out.mutable_settings(), queue.settings);
  Fill(*out.mutable_submitters(), queue.submitters);
  Fill(*out.mutable_admins(), queue.admins);
  for (const core::Limit& limit : queue.limits) {
    Tree::Limit& entry = *out.add_limits();
    FillNames(entry, limit);
    Fill(*entry.mutable_max(), limit.max);
    entry.set_max_jobs(limit.max_jobs);
  }
  Fill(*out.mutable_child_template(), queue.child_template);
}

core::QueueConfig Read(const Tree::Queue& in) {
  core::QueueConfig queue{.path = in.path(),
                          .is_parent = in.is_parent(),
                          .origin = static_cast<core::QueueOrigin>(in.origin()),
                          .settings = Read(in.settings()),
                          .submitters = Read(in.submitters()),
                          .admins = Read(in.admins()),
                          .child_template = Read(in.child_template())};
  for (const Tree::Limit& limit : in.limits()) {
    queue.limits.push_back(
        WithNames(limit, core::Limit{.max = Read(limit.max()), .max_jobs = limit.max_jobs()}));
  }
  return queue;
}

void Fill(Tree::Step& out, const core::RuleStep& step) {
  out.set_kind(Number(step.kind));
  out.set_value(step.value);
  out.set_create(step.create);
  Tree::Filter& filter = *out.mutable_filter();
  filter.set_denies(step.filter.denies);
  FillNames(filter, step.filter);
  filter.set_user_pattern(step.filter.user_pattern);
  filter.set_group_pattern(step.filter.group_pattern);
}

core::RuleStep Read(const Tree::Step& in) {
  const Tree::Filter& filter = in.filter();
  return {.kind = static_cast<core::RuleStep::Kind>(in.kind()),
          .value = in.value(),
          .create = in.create(),
          .filter = WithNames(filter, core::RuleFilter{.denies = filter.denies(),
                                                       .user_pattern = filter.user_pattern(),
                                                       .group_pattern = filter.group_pattern()})};
}

void Fill(Tree& out, const core::TreeConfig& config) {
  for (const core::QueueConfig& queue : config.queues) Fill(*out.add_queues(), queue);
  for (const core::PlacementRule& rule : config.rules) {
    Tree::Rule& entry = *out.add_rules();
    for (const core::RuleStep& step : rule) Fill(*entry.add_steps(), step);
  }
  out.set_preemption(config.preemption);
  out.set_quota_preemption(config.quota_preemption);
  out.set_from_file(config.from_file);
  if (config.node_sort) {
    Tree::NodeSort& sort = *out.mutable_node_sort();
    sort.set_kind(Number(config.node_sort->kind));
    Fill(*sort.mutable_weights(), config.node_sort->weights);
  }
}

core::TreeConfig Read(const Tree& in) {
  core::TreeConfig config{.preemption = in.preemption(),
                          .quota_preemption = in.quota_preemption(),
                          .from_file = in.from_file()};
  for (const Tree::Queue& queue : in.queues()) config.queues.push_back(Read(queue));
  for (const Tree::Rule& entry : in.rules()) {
    core::PlacementRule& rule = config.rules.emplace_back();
    for (const Tree::Step& step : entry.steps()) rule.push_back(Read(step));
  }
  if (in.has_node_sort()) {
    config.node_sort = {.kind = static_cast<core::NodeSort::Kind>(in.node_sort().kind()),
                        .weights = Read(in.node_sort().weights())};
  }
  return config;
}

}  // namespace

std::string Encode(const core::TreeRecord& tree) {
  Tree out;
  Fill(out, tree.config);
  out.set_revision(tree.revision);
  return Seal(out);
}

bool Decode(std::string_view bytes, core::TreeRecord& tree) {
  Tree in;
  if (!Unseal(bytes, in)) return false;
  tree = {.config = Read(in), .revision = in.revision()};
  return true;
}

std::string Encode(const core::TreeChange& change) {
  Tree out;
  Fill(out, change.config);
  out.set_removal(Number(change.removal));
  out.set_revision(change.revision);
  out.set_user(change.user);
  return Seal(out);
}

bool Decode(std::string_view bytes, core::TreeChange& change) {
  Tree in;
  if (!Unseal(bytes, in)) return false;
  change = {.config = Read(in),
            .removal = static_cast<core::Removal>(in.removal()),
            .revision = in.revision(),
            .user = in.user()};
  return true;
}

}  // namespace muster::store
