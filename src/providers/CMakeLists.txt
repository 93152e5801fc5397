muster_library(muster_providers LINK muster_config muster_blobs muster_client muster_process
  muster_http nlohmann_json::nlohmann_json yaml-cpp)
