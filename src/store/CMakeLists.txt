muster_library(muster_store LINK muster_core muster_stored SQLite::SQLite3 ZLIB::ZLIB
  ${CMAKE_DL_LIBS})
