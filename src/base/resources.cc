#include "base/resources.h"

#include <algorithm>

#include "base/units.h"

namespace muster {
namespace {

auto Find(auto& named, std::string_view name) {
  return std::ranges::lower_bound(named, name, {},
                                  [](const auto& entry) { return std::string_view(entry.first); });
}

}  // namespace

std::int64_t Resources::Get(std::string_view name) const {
  const auto entry = Find(named, name);
  return entry != named.end() && entry->first == name ? entry->second : 0;
}

void Resources::Set(std::string_view name, std::int64_t amount) {
  auto entry = Find(named, name);
  if (entry == named.end() || entry->first != name) entry = named.emplace(entry, name, 0);
  entry->second = amount;
  if (amount == 0) named.erase(entry);
}

bool Resources::Covers(const Resources& need) const {
  return cpu_millis >= need.cpu_millis && memory_bytes >= need.memory_bytes &&
         gpu_millis >= need.gpu_millis && std::ranges::all_of(need.named, [&](const auto& entry) {
           return Get(entry.first) >= entry.second;
         });
}

Resources& Resources::operator+=(const Resources& other) {
  cpu_millis += other.cpu_millis;
  memory_bytes += other.memory_bytes;
  gpu_millis += other.gpu_millis;
  for (const auto& [name, amount] : other.named) Set(name, Get(name) + amount);
  return *this;
}

Resources& Resources::operator-=(const Resources& other) {
  cpu_millis -= other.cpu_millis;
  memory_bytes -= other.memory_bytes;
  gpu_millis -= other.gpu_millis;
  for (const auto& [name, amount] : other.named) Set(name, Get(name) - amount);
  return *this;
}

std::string Describe(const Resources& resources) {
  std::string text = "cpu " + FormatCpu(resources.cpu_millis);
  if (resources.memory_bytes != 0) text += ", mem " + FormatBytes(resources.memory_bytes);
  if (resources.gpu_millis != 0) text += ", gpu " + FormatCpu(resources.gpu_millis);
  for (const auto& [name, amount] : resources.named) text += fmt::format(", {} {}", name, amount);
  return text;
}

}  // namespace muster
