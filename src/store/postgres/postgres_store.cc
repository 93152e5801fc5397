#include "store/postgres/postgres_store.h"

#include <map>

#include "store/postgres/connections.h"
#include "store/postgres/members.h"
#include "store/postgres/schema.h"
#include "store/sql/sql_catalog.h"
#include "store/sql/writing.h"

namespace muster::store::postgres {
namespace {

Result<std::string> PlaceOf(const Library& pq, const std::string& url) {
  // libpq's own complaint could quote the password.
  const std::unique_ptr<PQconninfoOption, decltype(pq.PQconninfoFree)> parsed(
      pq.PQconninfoParse(url.c_str(), nullptr), pq.PQconninfoFree);
  const auto unreadable =
      Fail(Code::kInvalid,
           "the store's URL cannot be read; write postgresql://USER@HOST:PORT/DATABASE, with "
           "any special character as %XX, and only libpq's parameters after a ?");
  if (!parsed) return unreadable;
  std::map<std::string_view, std::string> parts;
  for (const PQconninfoOption* option = parsed.get(); option->keyword != nullptr; ++option) {
    if (option->val != nullptr) parts[option->keyword] = option->val;
  }
  // A bare / or @ in a password puts the rest of it in these.
  for (const char* name : {"host", "port", "dbname"}) {
    if (parts.contains(name) && parts[name].contains('@')) return unreadable;
  }
  std::string place = "PostgreSQL";
  if (parts.contains("host")) place += " at " + parts["host"];
  if (parts.contains("port")) place += ":" + parts["port"];
  if (parts.contains("dbname")) place += "/" + parts["dbname"];
  return place;
}

// Zero for none.
Result<std::int64_t> FormatOf(sql::Database& db, const std::string& place) {
  sql::Rows tables = db.Query(
      "SELECT count(*), count(*) FILTER (WHERE tablename = 'muster_format') FROM pg_tables "
      "WHERE schemaname = 'muster'");
  if (!tables.Next() || tables.Integer(0) == 0) return 0;
  if (tables.Integer(1) == 0) {
    return Fail(Code::kInvalid,
                "the schema muster in {} is not a Muster store; name another database", place);
  }
  const std::int64_t format = db.QueryInteger("SELECT version FROM muster_format");
  if (format <= std::ssize(kMigrations)) return format;
  return Fail(Code::kConflict,
              "{} has format {}, and this release reads up to {}; use a newer Muster", place,
              format, kMigrations.size());
}

Result<> Migrate(sql::Database& db, const std::string& place, const Options& options) {
  // Servers may start together. The number is "MSTR".
  db.Run("SELECT pg_advisory_xact_lock(1297306706)");
  MUSTER_ASSIGN(const std::int64_t format, FormatOf(db, place));
  if (format == std::ssize(kMigrations)) return {};
  if (options.is_only_read && format == 0)
    return Fail(Code::kNotFound, "there is no store in {}; name the one that its server is given",
                place);
  if (options.is_only_read)
    return Fail(Code::kConflict, "{} has an older format; use the release that serves it", place);
  for (const char* migration : std::span(kMigrations).subspan(format)) db.Run(migration);
  db.Run("UPDATE muster_format SET version = ?1", std::ssize(kMigrations));
  sql::AddPartition(db, kDefaultPartition, options.first_attempt);
  return {};
}

}  // namespace

Result<std::unique_ptr<Catalog>> OpenCatalog(const Options& options) {
  const Result<Library>& pq = LoadLibrary();
  if (!pq) return std::unexpected(pq.error());
  MUSTER_ASSIGN(const std::string place, PlaceOf(*pq, options.url));
  const auto pool = std::make_shared<Connections>(*pq, options, place);
  MUSTER_TRY(pool->Write([&](sql::Database& db) { return Migrate(db, place, options); }));
  return sql::CatalogOf(pool, MembershipOf(pool));
}

}  // namespace muster::store::postgres
