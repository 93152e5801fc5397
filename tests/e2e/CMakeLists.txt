set(environment MUSTER_PROGRAMS=${PROJECT_BINARY_DIR})
if(CMAKE_CXX_FLAGS_RELEASE MATCHES "-fsanitize")
  list(APPEND environment MUSTER_SANITIZED=1)
endif()
file(GLOB scripts CONFIGURE_DEPENDS *_test.py)
foreach(script ${scripts})
  get_filename_component(topic ${script} NAME_WE)
  # Debian's own Python, because that is the one that sees python3-grpcio.
  add_test(NAME e2e.${topic} COMMAND /usr/bin/python3 -B ${script} --verbose)
  set_tests_properties(e2e.${topic} PROPERTIES
    ENVIRONMENT "${environment}" TIMEOUT 900 SKIP_RETURN_CODE 77)
endforeach()
set_tests_properties(e2e.bazel_test e2e.build_clients_test e2e.full_disk_test e2e.kubernetes_test
  e2e.run_as_test e2e.s3_test e2e.scores_test e2e.install_test e2e.deb_test PROPERTIES LABELS real)
