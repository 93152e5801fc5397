muster_library(muster_process LINK muster_base Threads::Threads)
