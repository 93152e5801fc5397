muster_program(muster-bench
  SOURCES main.cc core_load.cc ramp_load.cc tree_load.cc scratch_pool.cc workloads.cc
  LINK muster_client muster_core)
