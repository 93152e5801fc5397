#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

namespace muster {

// Ids are enums so that one kind never converts to another. Stored ids are never reused.

enum class JobId : std::uint64_t {};
// One grant of one task. Later grants have higher ids, so a stale report matches nothing.
enum class AttemptId : std::uint64_t {};
// One stream from one worker, for the life of a server process.
enum class SessionId : std::uint64_t {};

// A task's place in its job, from 0. Users see it offset by the job's first task number.
using TaskIndex = std::uint32_t;

template <typename Id>
  requires std::is_enum_v<Id>
constexpr auto Number(Id id) {
  return std::to_underlying(id);
}

// Returns the counter's value and advances it.
template <typename Id>
constexpr Id TakeNext(Id& counter) {
  return std::exchange(counter, Id{Number(counter) + 1});
}

}  // namespace muster
