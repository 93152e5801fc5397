#pragma once

#include "blobs/storage.h"
#include "server/backup/backup.h"
#include "store/sql/pool.h"

namespace muster::server {

// Copies the logs that `index` names, and the whole cache. What is damaged is left out.
Result<CopyReport> CopyFiles(store::sql::Pool& index, blobs::Contents& from,
                             const blobs::Storage& to);

}  // namespace muster::server
