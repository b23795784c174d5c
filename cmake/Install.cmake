# What `cmake --install` writes. The files name each other by relative paths, so they can be moved.
include(CMakePackageConfigHelpers)

# What a program that links statically needs besides.
get_target_property(system_libraries gyre_static LINK_LIBRARIES)
list(TRANSFORM system_libraries PREPEND -l)
list(TRANSFORM system_libraries REPLACE -lThreads::Threads -pthread)
list(JOIN system_libraries " " system_libraries)

# `headers` is a path from `libdir`.
function(gyre_install_pc libdir name version headers libraries)
  configure_file(cmake/library.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${libdir}/pkgconfig)
endfunction()

function(gyre_install_config libdir name version compatibility)
  set(version_file ${PROJECT_BINARY_DIR}/${name}-config-version.cmake)
  write_basic_package_version_file(${version_file} VERSION ${version} COMPATIBILITY ${compatibility})
  install(FILES cmake/${name}-config.cmake ${version_file} DESTINATION ${libdir}/cmake/${name})
endfunction()

install(TARGETS gyre gyre_static EXPORT gyre-targets
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/gyre)
install(EXPORT gyre-targets NAMESPACE gyre:: DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/gyre)
install(DIRECTORY include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/gyre FILES_MATCHING PATTERN *.h)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)

file(RELATIVE_PATH headers_from_libdir
  ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR}/gyre)
gyre_install_pc(${CMAKE_INSTALL_LIBDIR} gyre ${PROJECT_VERSION} ${headers_from_libdir} -lgyre)
gyre_install_config(${CMAKE_INSTALL_LIBDIR} gyre ${PROJECT_VERSION} SameMinorVersion)

# All that bears libuv's name is off the default search paths, so it never shadows a system's libuv.
if(TARGET gyre_dropin)
  install(TARGETS gyre_dropin LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/gyre NAMELINK_SKIP)
endif()
include(cmake/InstallAsLibuv.cmake)

if(TARGET gyre_run)
  install(TARGETS gyre_run)
  install(TARGETS gyre_redirect LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/gyre)
  install(FILES ${dropin_alias} DESTINATION ${CMAKE_INSTALL_LIBDIR}/gyre)
  install(FILES docs/gyre-run.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()
