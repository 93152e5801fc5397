add_library(muster_warnings INTERFACE)
target_compile_options(muster_warnings INTERFACE
  -Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers
  -Wnon-virtual-dtor -Wimplicit-fallthrough -Werror
  # g++ 12 reports overlaps in std::string that cannot happen (GCC bug 105329), and reads of the
  # unused side of a std::expected or std::variant (80635).
  "$<$<CXX_COMPILER_ID:GNU>:-Wno-restrict;-Wno-maybe-uninitialized>")

# Most of a file's cost is its headers, so those of a folder are compiled as one, in half of the
# time. Their private names must therefore differ.
function(muster_unite target)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    cmake_path(ABSOLUTE_PATH source OUTPUT_VARIABLE path)
    cmake_path(GET path PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${MUSTER_UNITY} UNITY_BUILD_MODE GROUP)
endfunction()
option(MUSTER_UNITY "Compile the files of each folder as one" ON)

# muster_library(NAME [EXCLUDE regex] [LINK targets...]): a library of every source below this folder.
function(muster_library name)
  cmake_parse_arguments(ARG "" "EXCLUDE" "LINK" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cc)
  if(ARG_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX ${ARG_EXCLUDE})
  endif()
  if(NOT sources)
    add_library(${name} INTERFACE)
    return()
  endif()
  add_library(${name} STATIC ${sources})
  muster_unite(${name})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/include)
    target_include_directories(${name} PUBLIC include)
  endif()
  target_link_libraries(${name} PUBLIC ${ARG_LINK} PRIVATE muster_warnings)
endfunction()

# muster_program(NAME SOURCES files... LINK targets...)
function(muster_program name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINK" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  muster_unite(${name})
  target_link_libraries(${name} PRIVATE ${ARG_LINK} muster_warnings)
endfunction()
