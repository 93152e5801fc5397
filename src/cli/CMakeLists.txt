add_subdirectory(formats)
muster_library(muster_cli EXCLUDE "^(formats/|main\\.cc)"
  LINK muster_cli_formats muster_config muster_server muster_worker CLI11::CLI11)
muster_program(muster SOURCES main.cc LINK muster_cli allocator)

# muster_prints(FILE words...): leaves what `muster WORDS` prints in the build's share/FILE.
function(muster_prints file)
  set(path ${PROJECT_BINARY_DIR}/share/${file})
  get_filename_component(folder ${path} DIRECTORY)
  add_custom_command(TARGET muster POST_BUILD BYPRODUCTS ${path} VERBATIM
    COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}
    COMMAND muster ${ARGN} > ${path})
endfunction()
muster_prints(man/man1/muster.1 manual)
muster_prints(bash-completion/completions/muster completion bash)
muster_prints(zsh/vendor-completions/_muster completion zsh)
muster_prints(fish/vendor_completions.d/muster.fish completion fish)
