muster_library(muster_base LINK fmt::fmt)
target_compile_definitions(muster_base PUBLIC MUSTER_VERSION="${PROJECT_VERSION}")
