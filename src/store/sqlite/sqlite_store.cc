#include "store/sqlite/sqlite_store.h"

#include "store/sql/sql_catalog.h"
#include "store/sqlite/store_file.h"

namespace muster::store::sqlite {

Result<std::unique_ptr<Catalog>> OpenCatalog(const Options& options) {
  MUSTER_ASSIGN(std::shared_ptr<StoreFile> file, StoreFile::Open(options));
  return sql::CatalogOf(std::move(file), nullptr);
}

Result<std::unique_ptr<Store>> Open(const Options& options) {
  MUSTER_ASSIGN(const std::unique_ptr<Catalog> catalog, OpenCatalog(options));
  return catalog->OpenPartition(kDefaultPartition);
}

}  // namespace muster::store::sqlite
