muster_library(muster_providers LINK muster_config muster_blobs muster_client muster_process
  Boost::headers OpenSSL::SSL nlohmann_json::nlohmann_json yaml-cpp)
