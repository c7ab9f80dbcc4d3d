# A project that takes botrys in as source.
cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES CXX)
include(FetchContent)
FetchContent_Declare(botrys SOURCE_DIR ${BOTRYS_SOURCE})
FetchContent_MakeAvailable(botrys)
configure_file(${BOTRYS_SOURCE}/examples/programs/cluster.cpp cluster.cpp COPYONLY)
add_executable(in_cpp ${CMAKE_CURRENT_BINARY_DIR}/cluster.cpp)
target_link_libraries(in_cpp PRIVATE botrys::botrys)
