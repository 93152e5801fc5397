# Arranges the staged files as Debian's policy wants them.
set(share ${CPACK_TEMPORARY_DIRECTORY}/usr/share)

execute_process(COMMAND gzip -9n ${share}/man/man1/muster.1 COMMAND_ERROR_IS_FATAL ANY)
file(REMOVE_RECURSE ${share}/zsh/site-functions)
# Debian has one copy of the licence, which the notice points to.
file(REMOVE ${share}/doc/muster/LICENSE)
file(RENAME ${share}/doc/muster/NOTICE ${share}/doc/muster/copyright)
