# Installed for find_package(Muster), which defines Muster::client.
#
# It is written out, not exported, because the build's targets link gRPC statically and by path.
# A user's program takes the system's usual gRPC and protobuf, so that it can use them itself.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(OpenSSL)
find_dependency(Protobuf)
find_dependency(gRPC CONFIG)
find_dependency(fmt)

if(NOT TARGET Muster::client)
  get_filename_component(_muster_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(Muster::client STATIC IMPORTED)
  set_target_properties(Muster::client PROPERTIES
    IMPORTED_LOCATION "${_muster_prefix}/lib/libmuster_client.a")
  target_compile_features(Muster::client INTERFACE cxx_std_23)
  target_include_directories(Muster::client INTERFACE "${_muster_prefix}/include")
  target_link_libraries(Muster::client INTERFACE
    "${_muster_prefix}/lib/libmuster_services.a"
    "${_muster_prefix}/lib/libmuster_messages.a"
    "${_muster_prefix}/lib/libmuster_base.a"
    gRPC::grpc++ protobuf::libprotobuf fmt::fmt OpenSSL::SSL Threads::Threads)
  unset(_muster_prefix)
endif()
