#pragma once

#include <memory>
#include <mutex>
#include <type_traits>
#include <vector>

#include "store/sqlite/damage.h"
#include "store/sqlite/database.h"
#include "store/sqlite/sqlite_store.h"

namespace muster::store::sqlite {

// The connections to one database, which its partitions share: a writer, and a pool of readers.
// Each `body` is given one, and what it throws becomes a Result.
class StoreFile {
 public:
  static Result<std::shared_ptr<StoreFile>> Open(const Options& options);

  [[nodiscard]] const Options& options() const { return options_; }

  // One transaction, which is committed unless `body` fails.
  template <typename Body>
  auto Write(Body body) {
    const std::scoped_lock lock(writer_mutex_);
    return Transact(body);
  }

  // The same, for what will be acknowledged: `body` counts a commit, and the marker then follows.
  template <typename Body>
  Result<> WriteAndMark(Body body) {
    const std::scoped_lock lock(writer_mutex_);
    const auto then_survey = [&](Database& db) -> Result<Marker> {
      MUSTER_TRY(body(db));
      return MarkerOf(db);
    };
    MUSTER_ASSIGN(const Marker marker, Transact(then_survey));
    // A marker that falls behind does no harm.
    std::ignore = WriteMarker(marker_file_, marker);
    return {};
  }

  template <typename Body, typename Value = std::invoke_result_t<Body, Database&>>
  Result<Value> Read(Body body) {
    return Guard([&]() -> Result<Value> {
      const auto give_back = [this](Database* db) { GiveBack(std::unique_ptr<Database>(db)); };
      const std::unique_ptr<Database, decltype(give_back)> db(Borrow().release(), give_back);
      if constexpr (std::is_void_v<Value>) {
        body(*db);
        return {};
      } else {
        return body(*db);
      }
    });
  }

  // Each commit empties the readers' caches, so the writer is quicker if it happens to be free.
  template <typename Body, typename Value = std::invoke_result_t<Body, Database&>>
  Result<Value> ReadOneRow(Body body) {
    const std::unique_lock lock(writer_mutex_, std::try_to_lock);
    if (!lock) return Read(body);
    return Guard([&] { return Result<Value>(body(*writer_)); });
  }

 private:
  explicit StoreFile(Options options) : options_(std::move(options)) {}

  [[nodiscard]] const std::filesystem::path& path() const { return options_.path; }
  Result<> Connect(std::uint64_t commits_vouched_for);
  Result<> CheckFormat(Database& db) const;
  Error Explain(const Failure& failure);
  std::unique_ptr<Database> Borrow();
  void GiveBack(std::unique_ptr<Database> db);

  template <typename Body>
  auto Guard(Body body) -> decltype(body()) {
    try {
      return body();
    } catch (const Failure& failure) {
      return std::unexpected(Explain(failure));
    }
  }

  template <typename Body>
  auto Transact(Body& body) -> std::invoke_result_t<Body, Database&> {
    auto outcome = Guard([&] {
      writer_->Run("BEGIN IMMEDIATE");
      auto result = body(*writer_);
      if (result) writer_->Run("COMMIT");
      return result;
    });
    if (!outcome) writer_->RollBack();
    return outcome;
  }

  const Options options_;
  std::once_flag damage_found_;
  Error damage_;

  std::mutex writer_mutex_;
  Fd marker_file_;
  std::unique_ptr<Database> writer_;
  // After the writer, so that they close first and leave it to fold the log in.
  std::mutex readers_mutex_;
  std::vector<std::unique_ptr<Database>> readers_;
};

}  // namespace muster::store::sqlite
