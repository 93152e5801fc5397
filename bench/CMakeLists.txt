muster_program(muster-bench
  SOURCES main.cc audience.cc blob_load.cc core_load.cc fleet_day.cc ramp_load.cc retire_load.cc tree_load.cc
    crowd.cc process_load.cc scale_load.cc scratch_pool.cc workloads.cc
  LINK muster_client muster_core muster_blobs muster_process remote_services allocator)
muster_program(minimal-client SOURCES minimal_client.cc LINK gRPC::grpc++)
add_dependencies(muster-bench minimal-client)
