# cmake --install, the CMake package `pimcc`, and the Debian package.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(libraries ir frontend scheduler passes backend sim driver studies report api)
set(headers ${CMAKE_INSTALL_INCLUDEDIR}/pimcc)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/pimcc)

install(TARGETS pimcc)
foreach(name ${libraries})
  set_target_properties(pimcc_${name} PROPERTIES EXPORT_NAME ${name})
  target_compile_features(pimcc_${name} INTERFACE cxx_std_20)
  install(TARGETS pimcc_${name} EXPORT pimcc INCLUDES DESTINATION ${headers})
endforeach()
install(DIRECTORY ir frontend scheduler passes backend sim DESTINATION ${headers} FILES_MATCHING PATTERN *.h)
install(DIRECTORY tools/driver tools/studies tools/api DESTINATION ${headers}/tools FILES_MATCHING PATTERN *.h)
install(FILES tools/api/pimcc.h DESTINATION ${headers})
install(DIRECTORY docs examples DESTINATION ${CMAKE_INSTALL_DOCDIR} USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE)
install(FILES README.md CHANGELOG.md CREDITS.md DESTINATION ${CMAKE_INSTALL_DOCDIR} OPTIONAL)

write_basic_package_version_file(pimcc-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT pimcc NAMESPACE pimcc:: FILE pimcc-targets.cmake DESTINATION ${package})
install(FILES cmake/pimcc-config.cmake ${PROJECT_BINARY_DIR}/pimcc-config-version.cmake DESTINATION ${package})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The pimcc project" CACHE STRING "The Debian package's maintainer")
set(CPACK_PACKAGE_DESCRIPTION "Compiles ONNX models for crossbar chips, and simulates their values, time and energy.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# Only programs that link the library need these.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libfmt-dev, libonnx-dev, libprotobuf-dev, libtbb-dev, libzip-dev, zlib1g-dev")
include(CPack)
