muster_library(muster_config LINK muster_core yaml-cpp)
