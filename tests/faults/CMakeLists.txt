add_test(NAME faults.checker COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/checker_test.py)

foreach(store sqlite postgresql)
  # Debian's own Python, because that is the one that sees python3-grpcio.
  add_test(NAME faults.${store}
    COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/main.py ${store})
  set_tests_properties(faults.${store} PROPERTIES
    ENVIRONMENT MUSTER_PROGRAMS=${PROJECT_BINARY_DIR} TIMEOUT 900 SKIP_RETURN_CODE 77 LABELS real)
endforeach()
