add_subdirectory(process)
muster_library(muster_worker EXCLUDE "^process/" LINK muster_blobs muster_client muster_process)
