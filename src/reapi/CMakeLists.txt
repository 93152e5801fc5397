muster_library(muster_reapi LINK muster_blobs muster_engine muster_client remote_services
  Boost::headers)
