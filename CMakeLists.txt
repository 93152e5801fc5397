cmake_minimum_required(VERSION 3.25)
project(Muster VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

# Each folder may include only those listed before it.
add_subdirectory(proto)
add_subdirectory(web)
foreach(folder base http core config store blobs engine client worker providers reapi server
               simulate cli)
  add_subdirectory(src/${folder})
endforeach()
add_subdirectory(bench)
add_subdirectory(examples)

enable_testing()
add_subdirectory(tests)

include(cmake/Install.cmake)
include(cmake/Package.cmake)
