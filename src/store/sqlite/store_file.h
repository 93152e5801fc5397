#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "store/sql/pool.h"
#include "store/sqlite/damage.h"
#include "store/sqlite/database.h"
#include "store/sqlite/sqlite_store.h"

namespace muster::store::sqlite {

// One writer, and as many readers as are wanted.
class StoreFile final : public sql::Pool {
 public:
  static Result<std::shared_ptr<StoreFile>> Open(const Options& options);

  Result<> CheckSpace() override;
  [[nodiscard]] AttemptId first_attempt() const override { return options_.first_attempt; }
  [[nodiscard]] bool is_salvaging() const override { return options_.salvaging; }
  [[nodiscard]] std::optional<int> commits_before_arrears() const override {
    return options_.commits_before_arrears;
  }
  [[nodiscard]] bool is_shared() const override { return false; }
  bool Owns(sql::Database& /*db*/, const std::string& /*partition*/) override { return true; }

 private:
  explicit StoreFile(Options options) : options_(std::move(options)) {}

  Result<> Use(Access access, const Work& work) override;
  Result<> UseReader(const Work& work);
  // These two are called with `writer_mutex_` held.
  Result<> Transact(const Work& work);
  Result<> TransactAndMark(const Work& work);

  [[nodiscard]] const std::filesystem::path& path() const { return options_.path; }
  Result<> Connect(std::uint64_t commits_vouched_for);
  Result<> CheckFormat(Database& db) const;
  Result<> Guard(const std::function<Result<>()>& body);
  Error Explain(const Failure& failure);
  std::unique_ptr<Database> Borrow();
  void GiveBack(std::unique_ptr<Database> db);

  const Options options_;
  std::once_flag damage_found_;
  Error damage_;
  std::atomic<MonoTime> has_space_until_;

  std::mutex writer_mutex_;
  Fd marker_file_;
  std::unique_ptr<Database> writer_;
  // After the writer, so that they close first and leave it to fold the log in.
  std::mutex readers_mutex_;
  std::vector<std::unique_ptr<Database>> readers_;
};

}  // namespace muster::store::sqlite
