muster_library(muster_base LINK fmt::fmt nlohmann_json::nlohmann_json)
target_compile_definitions(muster_base PUBLIC MUSTER_VERSION="${PROJECT_VERSION}")
