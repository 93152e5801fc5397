muster_library(muster_store LINK muster_core muster_stored ${SQLITE_ARCHIVE} ${ZSTD_ARCHIVE}
  ${CMAKE_DL_LIBS})
