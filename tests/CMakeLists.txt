find_package(GTest REQUIRED)
include(GoogleTest)

# muster_tests(FOLDER targets...): one program of every test in tests/FOLDER. Each is run by
# itself, but for those that FOLDER_together matches.
function(muster_tests folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc)
  if(NOT sources)
    return()
  endif()
  muster_program(${folder}_tests SOURCES ${sources} LINK ${ARGN} GTest::gmock GTest::gtest_main)
  target_include_directories(${folder}_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  set_target_properties(${folder}_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  gtest_discover_tests(${folder}_tests DISCOVERY_MODE PRE_TEST TEST_FILTER "-${${folder}_together}"
    PROPERTIES TIMEOUT 300)
endfunction()

muster_tests(base muster_base)
muster_tests(core muster_core)
muster_tests(config muster_config)
muster_tests(store muster_store muster_blobs)
# These share one PostgreSQL.
set(blobs_together "*OnPostgres")
muster_tests(blobs muster_blobs)
add_test(NAME blobs.on_postgres COMMAND blobs_tests --gtest_filter=${blobs_together})
foreach(program core_tests config_tests store_tests blobs_tests)
  target_compile_definitions(${program} PRIVATE MUSTER_CHECKOUT="${PROJECT_SOURCE_DIR}")
endforeach()
muster_tests(process muster_process)
muster_tests(worker muster_worker)
muster_tests(providers muster_providers)
muster_tests(client muster_server)
muster_tests(server muster_server)
muster_tests(simulate muster_simulate)
muster_tests(cli muster_cli_formats)
muster_tests(simulation muster_server)

add_test(NAME house_rules COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/house_rules_test.py)
add_subdirectory(e2e)
