# A program writes the pages from the commands' tables and the public headers.
if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
  message(STATUS "No man pages: a cross build needs CMAKE_CROSSCOMPILING_EMULATOR to make them")
  return()
endif()

file(GLOB writer_sources CONFIGURE_DEPENDS *.c)
add_executable(perk_man_writer ${writer_sources})
target_link_libraries(perk_man_writer PRIVATE perk_commands)

file(GLOB public_headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/perk/*.h)
set(pages ${CMAKE_CURRENT_BINARY_DIR}/pages)
add_custom_command(OUTPUT ${pages}/man1/perk.1
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${pages}
  COMMAND ${CMAKE_COMMAND} -E make_directory ${pages}/man1 ${pages}/man3
  COMMAND perk_man_writer ${pages} ${PROJECT_SOURCE_DIR}/include
  DEPENDS perk_man_writer ${public_headers}
  VERBATIM)
add_custom_target(perk_man_pages ALL DEPENDS ${pages}/man1/perk.1)
add_dependencies(perk_installed perk_man_pages)

install(DIRECTORY ${pages}/ TYPE MAN)
