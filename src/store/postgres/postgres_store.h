#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "store/catalog.h"
#include "store/membership.h"

namespace muster::store::postgres {

struct Options {
  std::string url;             // As libpq takes it. It may hold a password, so it is never shown.
  AttemptId first_attempt{1};  // As for SQLite.
  // Nobody is for a process that is not a server. It can take over only what no server has had.
  ServerId server{};
  bool is_only_read = false;  // Then its schema is left as it is, and must be this release's.
};

inline bool IsUrl(std::string_view text) {
  return text.starts_with("postgresql://") || text.starts_with("postgres://");
}

// The database must exist. Its schema `muster` is made, or brought up to date.
Result<std::unique_ptr<Catalog>> OpenCatalog(const Options& options);

}  // namespace muster::store::postgres
