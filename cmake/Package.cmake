# A .deb and a tarball of the muster program, with its manual page and completion scripts.
install(TARGETS muster COMPONENT program)
install(DIRECTORY ${PROJECT_BINARY_DIR}/share/ DESTINATION share COMPONENT program)
# Debian's zsh looks in vendor-completions under /usr; any other, and under /usr/local, here.
install(FILES ${PROJECT_BINARY_DIR}/share/zsh/vendor-completions/_muster
  DESTINATION share/zsh/site-functions COMPONENT program)
set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};${PROJECT_NAME};program;/")

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_NAME muster)
set(CPACK_PACKAGE_CONTACT "The Muster developers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Durable job scheduler for a shared pool of machines")
set(CPACK_PACKAGE_DESCRIPTION "Muster stores tasks, decides whose turn it is and runs them on workers.")
set(CPACK_PACKAGE_FILE_NAME muster-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libpq5)  # Loaded only for --store postgresql://

include(CPack)
