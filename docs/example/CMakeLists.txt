cmake_minimum_required(VERSION 3.22)
project(example LANGUAGES CXX)

find_package(graphplace 0.1 REQUIRED)

add_executable(example example.cc)
target_link_libraries(example PRIVATE graphplace::graphplace)
graphplace_link_backends(example)  # Only a replay needs this.
