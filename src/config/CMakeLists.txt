muster_library(muster_config LINK muster_core yaml-cpp nlohmann_json::nlohmann_json)
