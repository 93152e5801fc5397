find_package(Threads REQUIRED)
find_package(Protobuf REQUIRED)
find_package(gRPC CONFIG REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(fmt REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(ZLIB REQUIRED)
find_package(Boost 1.81 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)
find_package(yaml-cpp REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)
find_library(SQLITE_ARCHIVE libsqlite3.a REQUIRED)
find_library(ZSTD_ARCHIVE libzstd.a REQUIRED)
find_library(FARMHASH_ARCHIVE libfarmhash.a REQUIRED)

# gRPC, protobuf and Abseil are linked statically: loading their fifty shared objects would
# triple the start-up time of every command.
cmake_path(GET Protobuf_LIBRARY PARENT_PATH library_dir)
file(GLOB archives ${library_dir}/libabsl_*.a)
list(FILTER archives EXCLUDE REGEX "flags|test")
foreach(name grpc++ grpc gpr upb address_sorting protobuf re2)
  list(APPEND archives ${library_dir}/lib${name}.a)
endforeach()
find_library(CARES_ARCHIVE NAMES libcares.a libcares_static.a REQUIRED)
list(JOIN archives "," archives)

add_library(grpc_stack INTERFACE)
target_link_libraries(grpc_stack INTERFACE
  "$<LINK_GROUP:RESCAN,${archives},${CARES_ARCHIVE}>"
  OpenSSL::SSL OpenSSL::Crypto ZLIB::ZLIB Threads::Threads)

# A job is some fifty small allocations, many of them freed by another thread than made them. With
# the C library's malloc that is nearly half of its cost. Sanitizers bring their own.
add_library(allocator INTERFACE)
if(CMAKE_CXX_FLAGS_RELEASE MATCHES "-fsanitize")
  target_compile_definitions(allocator INTERFACE MUSTER_SANITIZED)
else()
  find_library(JEMALLOC_ARCHIVE libjemalloc_pic.a REQUIRED)
  target_link_libraries(allocator INTERFACE -Wl,--undefined=malloc ${JEMALLOC_ARCHIVE} m ${CMAKE_DL_LIBS})
endif()
