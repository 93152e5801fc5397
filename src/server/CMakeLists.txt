muster_library(muster_server LINK muster_config muster_engine muster_blobs muster_client
  muster_worker muster_providers muster_reapi Boost::headers)

add_dependencies(muster_server embedded_files)
set_source_files_properties(http/embedded.cc PROPERTIES
  COMPILE_OPTIONS -Wa,-I${embedded_dir} OBJECT_DEPENDS "${embedded_files}")
