muster_library(muster_server LINK muster_config muster_engine muster_blobs muster_client
  muster_worker muster_providers muster_reapi Boost::headers)
