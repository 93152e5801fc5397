# CPack reads this once for each kind of package.
if(NOT CPACK_GENERATOR STREQUAL DEB)
  return()
endif()

list(GET CPACK_INSTALL_CMAKE_PROJECTS 0 1 project)
list(APPEND CPACK_INSTALL_CMAKE_PROJECTS ${project} debian /)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/arrange.cmake)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
"Muster stores tasks, decides whose turn it is and runs them on workers.
This package has its one program, which is the server, the worker and the
command line, and systemd units for a server and a worker, both disabled.")

set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# procps has the kill that reloads the server.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "adduser, procps")
# For --sandbox, --blobs s3:// and --store postgresql://.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "bubblewrap, ca-certificates, libpq5")

set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst prerm postrm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
