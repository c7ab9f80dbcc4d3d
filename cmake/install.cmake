# Every path in the install is relative, so it can be moved. The component `library` is what a wheel needs.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(private ${CMAKE_INSTALL_LIBDIR}/botrys)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_BINDIR} OUTPUT_VARIABLE bin_to_lib)
# To rewrite a RUNPATH at installation, CMake pads it with empty entries, which mean the working directory. So the
# build has the install's RUNPATH from the start; ../lib is the build's own layout.
foreach(target botrys_cli botrys botrys_cuda botrys_mpi)
  if(TARGET ${target})
    set_target_properties(${target} PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
  endif()
endforeach()
set_target_properties(botrys_cli PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_lib};$ORIGIN/${bin_to_lib}/botrys;$ORIGIN/../lib")
set_target_properties(botrys PROPERTIES INSTALL_RPATH "$ORIGIN/botrys")
install(TARGETS botrys_cli)
install(TARGETS botrys EXPORT botrys LIBRARY COMPONENT library NAMELINK_COMPONENT Unspecified INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

# A module looks for CUDA or MPI where the system does, and then where they were at the build.
if(TARGET botrys_cuda)
  set_target_properties(botrys_cuda PROPERTIES INSTALL_RPATH "$ORIGIN/../../nvidia/cu13/lib;$ORIGIN/../../nvidia/cuda_runtime/lib")
  install(TARGETS botrys_cuda LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT library)
endif()
if(TARGET botrys_mpi)
  install(TARGETS botrys_mpi LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()

# Shared copies of Highway and fmt go along, so that the install needs only the C and C++ runtimes.
foreach(library hwy::hwy hwy::hwy_contrib fmt::fmt)
  get_target_property(imported ${library} IMPORTED)
  get_target_property(type ${library} TYPE)
  if(imported AND type STREQUAL SHARED_LIBRARY)
    install(FILES $<TARGET_FILE:${library}> DESTINATION ${private} RENAME $<TARGET_SONAME_FILE_NAME:${library}> COMPONENT library)
  endif()
endforeach()
file(GLOB notices /usr/share/doc/libhwy-dev/copyright /usr/share/doc/libfmt-dev/copyright)
foreach(notice ${notices})
  string(REGEX MATCH "lib[a-z]+" name ${notice})
  install(FILES ${notice} DESTINATION ${private} RENAME ${name}.copyright COMPONENT library)
endforeach()

install(DIRECTORY host/include/ kernels/include/ TYPE INCLUDE)
install(FILES fortran/botrys.f90 DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/botrys)
install(DIRECTORY ${PROJECT_BINARY_DIR}/share/ TYPE DATA)
install(DIRECTORY docs examples DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES README.md CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DOCDIR})

write_basic_package_version_file(botrysConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(EXPORT botrys NAMESPACE botrys:: FILE botrysTargets.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/botrys)
install(FILES cmake/botrysConfig.cmake cmake/fortran.cmake ${PROJECT_BINARY_DIR}/botrysConfigVersion.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/botrys)
file(RELATIVE_PATH pc_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
configure_file(cmake/botrys.pc.in botrys.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/botrys.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ DEB)
  set(CPACK_PACKAGE_CONTACT "The botrys project")
  set(CPACK_PACKAGE_FILE_NAME botrys-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION science)
  # The build machine's runtimes or later ones. CUDA and MPI are optional, so they are not listed.
  execute_process(COMMAND getconf GNU_LIBC_VERSION OUTPUT_VARIABLE libc)
  string(REGEX MATCH "[0-9.]+" libc "${libc}")
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= ${libc}), libstdc++6 (>= 12)")
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS openmpi-bin)
  include(CPack)
endif()
