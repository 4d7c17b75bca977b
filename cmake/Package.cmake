# The .deb. Its Depends come from what the command and the shared library link.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "perk maintainers")
string(CONCAT CPACK_PACKAGE_DESCRIPTION
  "The perk command, and libperk with its headers. perk keeps perf's file format,\n"
  "flags and text output, and draws flame graphs itself.")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/DebianLayout.cmake)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY >=)
# Loaded with dlopen.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS
  "libcapstone4, libdebuginfod1, libjansson4, libncursesw6, libopencsd1, libpfm4, libpython3.11")
# For linking libperk.a.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libdw-dev, libzstd-dev, libdeflate-dev, libbz2-dev")

include(CPack)
