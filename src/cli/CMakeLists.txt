add_subdirectory(formats)
muster_library(muster_cli EXCLUDE "^(formats/|main\\.cc)"
  LINK muster_cli_formats muster_config muster_server muster_worker CLI11::CLI11)
muster_program(muster SOURCES main.cc LINK muster_cli)
