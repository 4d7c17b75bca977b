# What is installed refers to its other parts by relative paths, so the whole can be moved.
include(CMakePackageConfigHelpers)

# All that must be built before installing, which leaves out the tests.
add_custom_target(perk_installed)
add_dependencies(perk_installed perk perk_shared perk_static)

install(TARGETS perk perk_shared perk_static EXPORT perk
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/perk TYPE INCLUDE)
install(FILES README.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
install(FILES completion/perk.bash RENAME perk
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES completion/perk.zsh RENAME _perk
  DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/perk)
install(EXPORT perk NAMESPACE perk:: FILE perkConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(perkConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/perkConfigVersion.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH includedir_from_libdir
  ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
string(JOIN " " private_libraries ${all_libraries})
configure_file(cmake/perk.pc.in perk.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/perk.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
