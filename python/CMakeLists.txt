# The wheel: the extension, and the library in botrys/lib. BOTRYS_BUILD names a finished build to take the library from.
cmake_minimum_required(VERSION 3.22)
project(botrys_python LANGUAGES CXX)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

if(BOTRYS_BUILD)
  include(${BOTRYS_BUILD}/botrysBuildTargets.cmake)
else()
  set(BOTRYS_BUILD ${CMAKE_CURRENT_BINARY_DIR}/botrys)
  set(BOTRYS_MPI OFF CACHE STRING "")
  set(BOTRYS_INSTALL ON CACHE BOOL "")
  set(CMAKE_INSTALL_LIBDIR lib)
  add_subdirectory(.. ${BOTRYS_BUILD} EXCLUDE_FROM_ALL)
endif()

nanobind_add_module(_core src/input.cpp src/kmeans.cpp src/methods.cpp src/model.cpp src/module.cpp)
target_link_libraries(_core PRIVATE botrys::botrys)
target_include_directories(_core PRIVATE ..)
set_target_properties(_core PROPERTIES INSTALL_RPATH "$ORIGIN/lib" BUILD_WITH_INSTALL_RPATH ON CXX_STANDARD 20)
install(TARGETS _core LIBRARY DESTINATION botrys)
install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND \"${CMAKE_COMMAND}\" --install \"${BOTRYS_BUILD}\" --component library
                              --strip --prefix \"\${CMAKE_INSTALL_PREFIX}/botrys\")")
