#include "config/tree_checks.h"

#include <limits>

namespace muster::config {
namespace {

// What holds for a queue because of those above it.
struct Ancestry {
  const WrittenQueue* parent = nullptr;
  Amounts max;
  std::vector<const WrittenLimits*> limits;
};

// "4Gi (line 12)"
std::string Cite(const Amount& amount) {
  return fmt::format("{} (line {})", Printable(amount.text), amount.line);
}

Amounts Tightest(Amounts max, const Amounts& other) {
  for (const auto& [type, amount] : other) {
    Amount& held = max.emplace(type, amount).first->second;
    if (amount.value < held.value) held = amount;
  }
  return max;
}

void Add(const Amounts& amounts, Amounts& sum) {
  for (const auto& [type, amount] : amounts) {
    std::int64_t& total = sum[type].value;
    if (__builtin_add_overflow(total, amount.value, &total)) {
      total = std::numeric_limits<std::int64_t>::max();
    }
  }
}

void CheckMaxJobs(const WrittenQuota& quota, const WrittenQuota& parent, const Report& report) {
  if (parent.max_jobs == 0 || !quota.max_jobs_is_known) return;
  if (quota.max_jobs != 0 && quota.max_jobs <= parent.max_jobs) return;
  report.Error(quota.max_jobs_line,
               "maxapplications is {}, but the parent's is {} (line {}); set it to at most that",
               quota.max_jobs == 0 ? "unlimited" : std::to_string(quota.max_jobs), parent.max_jobs,
               parent.max_jobs_line);
}

// An inherited template was compared with what is above the queue where it was written.
void CheckTemplate(const WrittenQueue& queue, const Ancestry& above, const Amounts& path_max,
                   const Report& report) {
  if (!queue.child_template || queue.config.path == core::kPreservedQueue) return;
  const WrittenQuota& child = *queue.child_template;
  const bool is_own = above.parent == nullptr || above.parent->child_template.get() != &child;
  const auto compare = [&](std::string_view what, const Amounts& amounts,
                           std::string_view bound_name, const Amounts& bound) {
    if (AllZero(bound)) return;
    for (const std::string& type : TypesAbove(amounts, bound)) {
      report.Warn(amounts.at(type).line, "the child template's {} {} is above {} of {}; lower it{}",
                  what, Printable(type), bound_name, Cite(bound.at(type)),
                  is_own ? "" : ", or give this queue a template of its own");
    }
  };
  const Amounts& max = is_own ? path_max : queue.quota.max;
  compare("max", child.max, "the queue's max", max);
  compare("guaranteed", child.guaranteed, "the queue's guarantee", queue.quota.guaranteed);
  compare("guaranteed", child.guaranteed, "the queue's max", max);
  if (is_own) compare("guaranteed", child.guaranteed, "its own max", child.max);
  if (queue.quota.max_jobs != 0 && child.max_jobs > queue.quota.max_jobs) {
    report.Warn(child.max_jobs_line,
                "the child template's maxapplications is above the queue's; lower it to {}",
                queue.quota.max_jobs);
  }
}

// Returns what the queue adds to its parent's sum of guarantees. An amount that has drawn an error
// is left out, so that it draws no more further up.
Amounts CheckQueue(const WrittenQueue& queue, const Ancestry& above, const Report& tree_report) {
  const Report report = tree_report.About(queue.config.path);
  const WrittenQuota& quota = queue.quota;
  Amounts guaranteed = quota.guaranteed;
  for (const std::string& type : TypesAbove(quota.guaranteed, quota.max)) {
    report.Error(guaranteed.at(type).line,
                 "guaranteed {} of {} is above the max of {}; lower it, or raise the max",
                 Printable(type), Printable(guaranteed.at(type).text), Cite(quota.max.at(type)));
    guaranteed.erase(type);
  }
  for (const std::string& type : TypesAbove(quota.max, above.max)) {
    report.Error(quota.max.at(type).line,
                 "max {} of {} is above an ancestor's max of {}; lower it, or raise that",
                 Printable(type), Printable(quota.max.at(type).text), Cite(above.max.at(type)));
    guaranteed.erase(type);
  }
  if (above.parent != nullptr) CheckMaxJobs(quota, above.parent->quota, report);
  CheckLimits(queue.limits, quota.max, quota.max_jobs, above.limits, report);

  Amounts sum;
  if (queue.config.is_parent) {
    Ancestry here{.parent = &queue, .max = Tightest(above.max, quota.max), .limits = above.limits};
    here.limits.push_back(&queue.limits);
    CheckTemplate(queue, above, here.max, report);
    for (const WrittenQueue& child : queue.children) Add(CheckQueue(child, here, report), sum);

    const auto check_sum = [&](std::string_view bound_name, const Amounts& bound) {
      for (const std::string& type : TypesAbove(sum, bound)) {
        report.Error(queue.line,
                     "the children's guaranteed {} adds up to {}, above the {} of {}; lower "
                     "theirs, or raise that",
                     Printable(type), FormatAmount(type, sum.at(type).value), bound_name,
                     Cite(bound.at(type)));
        sum.erase(type);
      }
    };
    check_sum("guarantee", quota.guaranteed);
    check_sum("max", here.max);
  }
  return quota.guaranteed_is_known && AllZero(quota.guaranteed) ? sum : guaranteed;
}

}  // namespace

void CheckTree(const WrittenQueue& root, const Report& report) { CheckQueue(root, {}, report); }

}  // namespace muster::config
