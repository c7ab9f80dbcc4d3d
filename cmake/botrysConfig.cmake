# The target botrys::botrys, for C++ and C; and botrys::fortran, if that language is enabled.
include(${CMAKE_CURRENT_LIST_DIR}/botrysTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/fortran.cmake)
get_target_property(botrys_headers botrys::botrys INTERFACE_INCLUDE_DIRECTORIES)
botrys_add_fortran(${botrys_headers}/botrys/botrys.f90)
