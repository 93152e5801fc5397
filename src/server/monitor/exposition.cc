#include "server/monitor/exposition.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "client/wire.h"

namespace muster::server {
namespace {

std::string Sample(std::string_view name, std::string_view suffix, const Exposition::Labels& labels,
                   double value) {
  std::vector<std::string> pairs;
  for (const auto& [key, text] : labels) {
    pairs.push_back(
        fmt::format(R"({}="{}")", key,
                    absl::StrReplaceAll(client::ToMessageText(text),
                                        {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}})));
  }
  return fmt::format("muster_{}{}{} {}\n", name, suffix,
                     pairs.empty() ? "" : fmt::format("{{{}}}", fmt::join(pairs, ",")), value);
}

}  // namespace

std::string& Exposition::Family(std::string_view name, std::string_view type,
                                std::string_view help) {
  std::string& text = families_[std::string(name)];
  if (text.empty())
    text = fmt::format("# HELP muster_{0} {1}\n# TYPE muster_{0} {2}\n", name, help, type);
  return text;
}

void Exposition::Add(std::string_view name, std::string_view help, const Labels& labels,
                     double value) {
  Family(name, name.ends_with("_total") ? "counter" : "gauge", help) +=
      Sample(name, "", labels, value);
}

void Exposition::Add(std::string_view name, std::string_view help, const Labels& labels,
                     const Histogram& histogram) {
  std::string& text = Family(name, "histogram", help);
  Labels bounded = labels;
  bounded.emplace_back("le", "");
  double below = 0;
  for (std::size_t i = 0; i < histogram.counts.size(); ++i) {
    bounded.back().second =
        i < Histogram::kBounds.size() ? fmt::to_string(InSeconds(Histogram::kBounds[i])) : "+Inf";
    below += static_cast<double>(histogram.counts[i]);
    text += Sample(name, "_bucket", bounded, below);
  }
  text +=
      Sample(name, "_sum", labels,
             static_cast<double>(histogram.whole_sum.count()) + InSeconds(histogram.rest_of_sum));
  text += Sample(name, "_count", labels, below);
}

std::string Exposition::Text() const {
  std::string text;
  for (const auto& [name, family] : families_) text += family;
  return text;
}

}  // namespace muster::server
