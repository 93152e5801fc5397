#include "store/postgres/connection.h"

#include <endian.h>
#include <poll.h>
#include <re2/re2.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <vector>

#include <absl/strings/ascii.h>

#include "base/clock.h"

namespace muster::store::postgres {
namespace {

using sql::Failure;

// From PostgreSQL's catalog pg_type, where they are fixed.
constexpr Oid kBytea = 17;
constexpr Oid kInt8 = 20;
constexpr Oid kFloat8 = 701;
constexpr int kBinary = 1;

// What is sent is kept in memory until the server has taken it, so a long transaction has stops.
constexpr int kMostUnanswered = 4096;
constexpr int kPollMillis = 100;

// Every statement is a search of an index. A plan that was made while its table was small must
// still be that when the table is not. Commits must be durable whatever the server's default, and
// the transaction of a process that has frozen must not keep its locks.
constexpr const char* kSettings =
    "SELECT set_config(name, value, false) FROM (VALUES ('search_path', 'muster'), "
    "('plan_cache_mode', 'force_generic_plan'), ('jit', 'off'), ('enable_seqscan', 'off'), "
    "('enable_bitmapscan', 'off'), ('enable_hashjoin', 'off'), ('enable_mergejoin', 'off'), "
    "('max_parallel_workers_per_gather', '0'), ('default_transaction_isolation', 'read "
    "committed'), "
    "('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on')), "
    "('idle_in_transaction_session_timeout', '30s'), ('tcp_keepalives_idle', '30'), "
    "('tcp_keepalives_interval', '10'), ('tcp_keepalives_count', '3')) AS settings (name, value)";

// libpq's messages have lines of advice for psql's users.
std::string FirstLine(const char* message) {
  const std::string text = message == nullptr ? "" : message;
  return std::string(absl::StripAsciiWhitespace(text.substr(0, text.find('\n'))));
}

Failure::Kind KindOf(std::string_view state) {
  if (state == "23502") return Failure::Kind::kNullRefused;
  if (state == "53100") return Failure::Kind::kFull;
  if (state == "XX001" || state == "XX002") return Failure::Kind::kDamagedPage;
  return Failure::Kind::kOther;
}

// Arguments, in PostgreSQL's binary forms. Text is bytea too: then no encoding or collation of the
// database's can refuse a name, or order it otherwise than SQLite does.
class Arguments {
 public:
  explicit Arguments(std::span<const sql::Value> arguments) {
    numbers_.reserve(arguments.size());
    for (const sql::Value& argument : arguments)
      std::visit([&](const auto& value) { Add(value); }, argument);
    formats.resize(arguments.size(), kBinary);
  }

  std::vector<Oid> types;
  std::vector<const char*> values;
  std::vector<int> sizes;
  std::vector<int> formats;

 private:
  void Add(Oid type, const void* value, std::size_t size) {
    types.push_back(type);
    values.push_back(static_cast<const char*>(value));
    sizes.push_back(static_cast<int>(size));
  }
  void AddNumber(Oid type, std::uint64_t bits) {
    Add(type, &numbers_.emplace_back(htobe64(bits)), sizeof(bits));
  }
  void Add(std::int64_t value) { AddNumber(kInt8, value); }
  void Add(double value) { AddNumber(kFloat8, std::bit_cast<std::uint64_t>(value)); }
  void Add(std::string_view text) { Add(kBytea, text.empty() ? "" : text.data(), text.size()); }
  void Add(sql::Blob blob) { Add(blob.bytes); }
  // The server infers its type.
  void Add(std::monostate /*null*/) { Add(0, nullptr, 0); }

  std::vector<std::uint64_t> numbers_;
};

class Table final : public sql::Rows::Cursor {
 public:
  Table(const Library& pq, PGresult* result) : pq_(pq), result_(result, pq.PQclear) {}

  bool Next() override { return ++row_ < pq_.PQntuples(result_.get()); }
  [[nodiscard]] bool IsNull(int column) const override {
    return pq_.PQgetisnull(result_.get(), row_, column) == 1;
  }
  // Of any width, with its most significant byte first.
  [[nodiscard]] std::int64_t Integer(int column) const override {
    const std::string_view bytes = Bytes(column);
    std::uint64_t bits = !bytes.empty() && (bytes.front() & 0x80) != 0 ? ~std::uint64_t{0} : 0;
    for (const char byte : bytes) bits = (bits << 8) | static_cast<unsigned char>(byte);
    return static_cast<std::int64_t>(bits);
  }
  [[nodiscard]] double Real(int column) const override {
    return std::bit_cast<double>(Integer(column));
  }
  [[nodiscard]] std::string_view Bytes(int column) const override {
    return {pq_.PQgetvalue(result_.get(), row_, column),
            static_cast<std::size_t>(pq_.PQgetlength(result_.get(), row_, column))};
  }

 private:
  const Library& pq_;
  const std::unique_ptr<PGresult, decltype(Library::PQclear)> result_;
  int row_ = -1;
};

}  // namespace

std::string Translate(std::string sql) {
  std::ranges::replace(sql, '?', '$');
  RE2::GlobalReplace(&sql, R"( INDEXED BY \w+)", "");
  return sql;
}

Connection::Connection(const Library& pq, Options options)
    : pq_(pq), options_(std::move(options)), handle_(nullptr, pq.PQfinish) {
  // The URL overrides what comes before it.
  constexpr std::array<const char*, 5> kKeys = {"connect_timeout", "target_session_attrs", "dbname",
                                                "application_name", nullptr};
  const std::array<const char*, 5> values = {"3", "read-write", options_.url.c_str(),
                                             options_.name.c_str(), nullptr};
  handle_.reset(pq_.PQconnectdbParams(kKeys.data(), values.data(), /*expand_dbname=*/1));
  Require(pq_.PQstatus(handle_.get()) == CONNECTION_OK);
  pq_.PQsetNoticeProcessor(
      handle_.get(), [](void* /*argument*/, const char* /*notice*/) {}, nullptr);
  Require(pq_.PQsetnonblocking(handle_.get(), 1) == 0);
  Require(pq_.PQenterPipelineMode(handle_.get()) == 1);
  Run(kSettings);
  Settle();
}

void Connection::Require(bool holds) const {
  if (!holds) throw Failure(Failure::Kind::kOther, FirstLine(pq_.PQerrorMessage(handle_.get())));
}

const std::string& Connection::Prepare(const char* sql, std::span<const sql::Value> arguments) {
  const auto [entry, is_new] = prepared_.try_emplace(sql);
  if (!is_new) return entry->second;
  entry->second = std::to_string(prepared_.size());
  const std::vector<Oid> types = Arguments(arguments).types;
  Require(pq_.PQsendPrepare(handle_.get(), entry->second.c_str(), Translate(sql).c_str(),
                            static_cast<int>(types.size()), types.data()) == 1);
  return entry->second;
}

void Connection::RunWith(const char* sql, std::span<const sql::Value> arguments) {
  if (unanswered_ == kMostUnanswered) Settle();
  const std::string& name = Prepare(sql, arguments);
  const Arguments bound(arguments);
  Require(pq_.PQsendQueryPrepared(handle_.get(), name.c_str(), static_cast<int>(arguments.size()),
                                  bound.values.data(), bound.sizes.data(), bound.formats.data(),
                                  kBinary) == 1);
  ++unanswered_;
}

sql::Rows Connection::QueryWith(const char* sql, std::span<const sql::Value> arguments) {
  RunWith(sql, arguments);
  return sql::Rows(std::make_unique<Table>(pq_, Exchange().release()));
}

std::int64_t Connection::Changed() {
  return std::strtoll(pq_.PQcmdTuples(Exchange().get()), nullptr, 10);
}

void Connection::Settle() {
  if (unanswered_ > 0) Exchange();
}

Connection::Answer Connection::Exchange() {
  Require(pq_.PQpipelineSync(handle_.get()) == 1);
  unanswered_ = 0;
  for (Answer last(nullptr, pq_.PQclear);;) {
    AwaitAnswer();
    Answer next(pq_.PQgetResult(handle_.get()), pq_.PQclear);
    if (!next) {  // One comes between statements.
      Require(pq_.PQstatus(handle_.get()) == CONNECTION_OK);
      continue;
    }
    const ExecStatusType status = pq_.PQresultStatus(next.get());
    if (status == PGRES_PIPELINE_SYNC) return last;
    if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK) {
      const auto field = [&](int code) {
        return FirstLine(pq_.PQresultErrorField(next.get(), code));
      };
      Require(!field(PG_DIAG_SQLSTATE).empty());
      throw Failure(KindOf(field(PG_DIAG_SQLSTATE)), field(PG_DIAG_MESSAGE_PRIMARY));
    }
    last = std::move(next);
  }
}

void Connection::AwaitAnswer() {
  for (MonoTime heard_at = MonoNow(); pq_.PQisBusy(handle_.get()) == 1;) {
    const int unsent = pq_.PQflush(handle_.get());
    Require(unsent >= 0);
    // A flush may have read the answer.
    if (pq_.PQisBusy(handle_.get()) == 0) return;
    pollfd socket{.fd = pq_.PQsocket(handle_.get()),
                  .events = static_cast<std::int16_t>(unsent > 0 ? POLLIN | POLLOUT : POLLIN)};
    if (::poll(&socket, 1, kPollMillis) > 0) {
      Require(pq_.PQconsumeInput(handle_.get()) == 1);
      heard_at = MonoNow();
    } else if (MonoNow() - heard_at > options_.patience ||
               (options_.gives_up != nullptr && *options_.gives_up)) {
      throw Failure(Failure::Kind::kOther, "it does not answer");
    }
  }
}

bool Connection::IsClosed() const {
  pollfd socket{.fd = pq_.PQsocket(handle_.get()), .events = POLLIN};
  return ::poll(&socket, 1, 0) != 0;
}

}  // namespace muster::store::postgres
