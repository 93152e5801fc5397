# A user's project, which knows only the installed library.
cmake_minimum_required(VERSION 3.25)
project(Shout LANGUAGES CXX)

find_package(Muster 0.1 REQUIRED)
add_executable(shout shout.cc)
target_link_libraries(shout PRIVATE Muster::client)
