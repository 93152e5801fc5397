muster_library(muster_core LINK muster_base grpc_stack)
