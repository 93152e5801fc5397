muster_library(muster_core LINK muster_base ${FARMHASH_ARCHIVE} grpc_stack)
