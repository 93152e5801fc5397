# proto_library(NAME LANGUAGE files...): generated code is a system header, so its warnings stay quiet.
function(proto_library name language)
  add_library(${name} STATIC)
  if(language STREQUAL grpc)
    set(plugin GENERATE_EXTENSIONS .grpc.pb.h .grpc.pb.cc
               PLUGIN "protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>")
  endif()
  protobuf_generate(TARGET ${name} LANGUAGE ${language} ${plugin} PROTOS ${ARGN})
  target_include_directories(${name} SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(${name} PUBLIC grpc_stack)
endfunction()

set(services muster/v1/activity.proto muster/v1/files.proto muster/v1/fleets.proto
             muster/v1/jobs.proto muster/v1/pool.proto muster/v1/queues.proto
             muster/v1/rollouts.proto muster/v1/tokens.proto muster/v1/work.proto)
proto_library(muster_messages cpp muster/v1/task.proto ${services})
proto_library(muster_services grpc ${services})
target_link_libraries(muster_services PUBLIC muster_messages)
proto_library(muster_stored cpp muster/stored/edits.proto muster/stored/records.proto)

set(services remote/bytestream.proto remote/execution.proto remote/storage.proto)
proto_library(remote_messages cpp remote/content.proto remote/operation.proto remote/semver.proto
              remote/status.proto ${services})
proto_library(remote_services grpc ${services})
target_link_libraries(remote_services PUBLIC remote_messages)
