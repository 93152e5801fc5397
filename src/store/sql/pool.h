#pragma once

#include <functional>
#include <optional>
#include <string>
#include <type_traits>

#include "base/ids.h"
#include "base/result.h"
#include "store/sql/database.h"

namespace muster::store::sql {

// The connections to one database, which its partitions share. Any thread may call anything. Each
// `body` is lent one, and must not ask for another. What it throws becomes a Result.
class Pool {
 public:
  virtual ~Pool() = default;

  // Each statement sees what is durable when it begins. `body` returns a plain value.
  template <typename Body>
  auto Read(Body body) {
    return Fetch(Access::kRead, body);
  }
  template <typename Body>
  auto ReadOneRow(Body body) {
    return Fetch(Access::kReadOneRow, body);
  }
  // All its statements see one moment, for however long. `body` returns a Result, as below.
  template <typename Body>
  auto ReadSnapshot(Body body) {
    return Lend(Access::kSnapshot, body);
  }
  // One transaction, which is committed unless `body` returns an error.
  template <typename Body>
  auto Write(Body body) {
    return Lend(Access::kWrite, body);
  }
  // The same, for what will be acknowledged. `body` must count a commit, by which SQLite's marker
  // can tell that one has been lost.
  template <typename Body>
  auto WriteAndMark(Body body) {
    return Lend(Access::kWriteAndMark, body);
  }

  // As Store::CheckSpace.
  virtual Result<> CheckSpace() = 0;
  // Where a new partition's attempt ids begin.
  [[nodiscard]] virtual AttemptId first_attempt() const = 0;
  // The store is damaged, so as little as can be should be read.
  [[nodiscard]] virtual bool is_salvaging() const { return false; }
  // How many commits must have gone unread before the next go into arrears. Nothing for never.
  [[nodiscard]] virtual std::optional<int> commits_before_arrears() const { return std::nullopt; }
  // Whether it has the tables `arrears` and `bundles`.
  [[nodiscard]] bool has_arrears() const { return commits_before_arrears().has_value(); }
  // Whether another process could be writing too.
  [[nodiscard]] virtual bool is_shared() const = 0;
  // Whether this process may take the partition over. That then holds until the transaction ends.
  virtual bool Owns(Database& db, const std::string& partition) = 0;

 protected:
  enum class Access : std::uint8_t { kRead, kReadOneRow, kSnapshot, kWrite, kWriteAndMark };
  using Work = std::function<Result<>(Database&)>;

  virtual Result<> Use(Access access, const Work& work) = 0;

  // What Failure::Kind::kNullRefused means.
  static Error Fenced() {
    return {.code = Code::kConflict, .message = "the partition has a newer owner"};
  }

 private:
  template <typename Body, typename Outcome = std::invoke_result_t<Body, Database&>>
  Outcome Lend(Access access, Body& body) {
    std::optional<Outcome> outcome;
    MUSTER_TRY(Use(access, [&](Database& db) -> Result<> {
      if (outcome.emplace(body(db))) return {};
      return std::unexpected(outcome->error());
    }));
    return *std::move(outcome);
  }

  template <typename Body, typename Value = std::invoke_result_t<Body, Database&>>
  Result<Value> Fetch(Access access, Body& body) {
    const auto as_result = [&](Database& db) -> Result<Value> {
      if constexpr (std::is_void_v<Value>) {
        body(db);
        return {};
      } else {
        return body(db);
      }
    };
    return Lend(access, as_result);
  }
};

}  // namespace muster::store::sql
