cmake_minimum_required(VERSION 3.20)
project(perk VERSION 0.1.0 LANGUAGES C DESCRIPTION "Linux perf as a fast, embeddable library")

string(COMPARE EQUAL ${CMAKE_SOURCE_DIR} ${PROJECT_SOURCE_DIR} is_top_level)

option(PERK_INSTALL "Make the man pages and the rules that install perk" ${is_top_level})
option(PERK_STATIC "Build only the command, as one file that needs no other" OFF)
option(PERK_WERROR "Treat warnings as errors" OFF)
option(PERK_BUILD_TESTS "Build the tests" OFF)
option(PERK_PYTHON_MODULE "Build the Python module, if Python's headers are found" ${PERK_BUILD_TESTS})
option(PERK_FUZZ "Build the fuzz targets, with clang's libFuzzer, ASan and UBSan" OFF)
set(PERK_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize=")

if(is_top_level)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
  endif()
endif()

include(cmake/Compiler.cmake)
include(GNUInstallDirs)
set(plugin_folder ${CMAKE_INSTALL_LIBDIR}/perk/dlfilters)
file(RELATIVE_PATH plugins_from_bindir
  ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/perk/dlfilters)
include(cmake/Dependencies.cmake)
include(cmake/Embed.cmake)
include(cmake/PythonModules.cmake)
include(cmake/SystemCalls.cmake)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.c)
file(GLOB_RECURSE command_sources CONFIGURE_DEPENDS src/cli/*.c)
list(REMOVE_ITEM library_sources ${command_sources})
list(REMOVE_ITEM command_sources ${PROJECT_SOURCE_DIR}/src/cli/main.c)

# Compiled once, for every form of the library.
add_library(perk_objects OBJECT ${library_sources})
target_include_directories(perk_objects PUBLIC src include ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(perk_objects PUBLIC perk_compiler_flags perk_dependencies)

# The library with its internals visible, for the command and the tests.
add_library(perk_core STATIC)
target_link_libraries(perk_core PUBLIC perk_objects)

add_library(perk_commands OBJECT ${command_sources})
target_link_libraries(perk_commands PUBLIC perk_core)

add_executable(perk src/cli/main.c)
add_executable(perk::command ALIAS perk)
set_target_properties(perk PROPERTIES EXPORT_NAME command)
target_link_libraries(perk PRIVATE perk_commands)

if(PERK_STATIC)
  target_link_options(perk PRIVATE -static -s)
  return()
endif()

include(cmake/Libraries.cmake)
add_subdirectory(plugins)
if(PERK_INSTALL)
  include(cmake/Install.cmake)
  add_subdirectory(man)
endif()
if(PERK_INSTALL AND is_top_level)
  include(cmake/Package.cmake)
endif()

if(PERK_PYTHON_MODULE)
  add_subdirectory(python)
endif()

add_executable(perk_counter_read EXCLUDE_FROM_ALL bench/programs/counter_read.c)
target_link_libraries(perk_counter_read PRIVATE perk_core)
add_executable(perk_callbacks EXCLUDE_FROM_ALL bench/programs/callbacks.c)
target_link_libraries(perk_callbacks PRIVATE perk_core)

if(PERK_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
endif()
add_subdirectory(tests/pt)
if(PERK_BUILD_TESTS OR PERK_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
