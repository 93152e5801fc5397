find_package(GTest REQUIRED)
include(GoogleTest)

# muster_tests(FOLDER targets...): one program of every test in tests/FOLDER.
function(muster_tests folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc)
  if(NOT sources)
    return()
  endif()
  muster_program(${folder}_tests SOURCES ${sources} LINK ${ARGN} GTest::gmock GTest::gtest_main)
  target_include_directories(${folder}_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  set_target_properties(${folder}_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  gtest_discover_tests(${folder}_tests DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 300)
endfunction()

muster_tests(base muster_base)
muster_tests(core muster_core)
muster_tests(store muster_store muster_blobs)
muster_tests(process muster_process)
muster_tests(client muster_server)
muster_tests(cli muster_cli_formats)
muster_tests(simulation muster_server)

add_test(NAME house_rules COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/house_rules_test.py)
