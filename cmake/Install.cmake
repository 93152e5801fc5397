# What is installed, in three components: program, library, and what only the .deb has.
include(CMakePackageConfigHelpers)

set(docs share/doc/muster)

install(TARGETS muster COMPONENT program)
install(DIRECTORY ${PROJECT_BINARY_DIR}/share/ DESTINATION share COMPONENT program)
# Debian's zsh looks in vendor-completions under /usr; any other, and under /usr/local, here.
install(FILES ${PROJECT_BINARY_DIR}/share/zsh/vendor-completions/_muster
  DESTINATION share/zsh/site-functions COMPONENT program)
install(FILES LICENSE NOTICE DESTINATION ${docs} COMPONENT program)

# The notices of what NOTICE lists, from the very packages that were built with. Only Debian has
# them there. Each is named `copyright`, since slim images drop every other file of share/doc.
foreach(package libgrpc-dev libabsl-dev libprotobuf-dev libre2-dev libc-ares-dev libzstd-dev
                libfarmhash-dev libcli11-dev nlohmann-json3-dev libfmt-dev libjemalloc-dev
                libsqlite3-dev)
  string(REGEX REPLACE "^lib|3?-dev$" "" name ${package})
  install(FILES /usr/share/doc/${package}/copyright OPTIONAL
    DESTINATION ${docs}/bundled/${name} COMPONENT program)
endforeach()
foreach(name preact uplot)
  install(FILES ${PROJECT_BINARY_DIR}/web/copy/node_modules/${name}/LICENSE RENAME copyright
    DESTINATION ${docs}/bundled/${name} COMPONENT program)
endforeach()

install(TARGETS muster_client muster_services muster_messages muster_base
  ARCHIVE DESTINATION lib COMPONENT library)
install(DIRECTORY src/base/include/ src/client/include/ DESTINATION include COMPONENT library)
install(DIRECTORY proto/muster/v1 ${PROJECT_BINARY_DIR}/proto/muster/v1
  DESTINATION include/muster COMPONENT library
  FILES_MATCHING PATTERN *.proto PATTERN *.pb.h PATTERN *.grpc.pb.h EXCLUDE)
write_basic_package_version_file(MusterConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/MusterConfig.cmake ${PROJECT_BINARY_DIR}/MusterConfigVersion.cmake
  DESTINATION lib/cmake/Muster COMPONENT library)

set(deb_only COMPONENT debian EXCLUDE_FROM_ALL)
install(FILES packaging/systemd/muster-server.service packaging/systemd/muster-worker.service
  DESTINATION /lib/systemd/system ${deb_only})
# They may hold secrets, and systemd reads them as root.
install(FILES packaging/systemd/server.env packaging/systemd/worker.env
  DESTINATION /etc/muster PERMISSIONS OWNER_READ OWNER_WRITE ${deb_only})
install(FILES packaging/debian/lintian-overrides RENAME muster
  DESTINATION share/lintian/overrides ${deb_only})
