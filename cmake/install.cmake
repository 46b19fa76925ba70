# What `cmake --install` and the Debian package hold. python/CMakeLists.txt has the wheel's files.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(generated ${PROJECT_BINARY_DIR}/install)

# Before 1.0, each minor version may change the interface.
set_target_properties(felsic_library PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  EXPORT_NAME felsic)
install(TARGETS felsic)
install(TARGETS felsic_library EXPORT felsic INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ TYPE INCLUDE)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/felsic)
install(EXPORT felsic NAMESPACE felsic:: FILE felsicConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(${generated}/felsicConfigVersion.cmake
                                 COMPATIBILITY SameMajorVersion)
install(FILES ${generated}/felsicConfigVersion.cmake DESTINATION ${package_folder})

# Relative to the file, so that it holds under any --prefix.
file(RELATIVE_PATH headers_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(CONFIGURE OUTPUT ${generated}/felsic.pc @ONLY CONTENT [[
libdir=${pcfiledir}/..
includedir=${pcfiledir}/@headers_from_pkgconfig@

Name: felsic
Description: @PROJECT_DESCRIPTION@
Version: @PROJECT_VERSION@
Cflags: -I${includedir}
Libs: -L${libdir} -lfelsic
]])
install(FILES ${generated}/felsic.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

add_custom_target(felsic_manual ALL)

# install_printed(NAME DESTINATION ARGUMENT...): a file that the command prints about itself.
function(install_printed name destination)
  set(file ${generated}/${name})
  add_custom_command(OUTPUT ${file} COMMAND felsic ${ARGN} > ${file} DEPENDS felsic VERBATIM)
  target_sources(felsic_manual PRIVATE ${file})
  install(FILES ${file} DESTINATION ${destination})
endfunction()

set(data ${CMAKE_INSTALL_DATADIR})
install_printed(felsic.1 ${CMAKE_INSTALL_MANDIR}/man1 --man)
install_printed(felsic ${data}/bash-completion/completions --completions bash)
install_printed(_felsic ${data}/zsh/site-functions --completions zsh)
install_printed(felsic.fish ${data}/fish/vendor_completions.d --completions fish)

install(DIRECTORY docs examples TYPE DOC PATTERN __pycache__ EXCLUDE)
install(FILES LICENSE TYPE DOC RENAME copyright)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The felsic maintainers")
set(CPACK_PACKAGE_DESCRIPTION "The felsic command, and the C library with its headers.")
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, poppler-utils")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS poppler-data)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/debian.cmake)
include(CPack)
