cmake_minimum_required(VERSION 3.20)
project(perk VERSION 0.1.0 LANGUAGES C DESCRIPTION "Linux perf as a fast, embeddable library")

option(PERK_WERROR "Treat warnings as errors" OFF)
option(PERK_BUILD_TESTS "Build the tests" OFF)
option(PERK_FUZZ "Build the fuzz targets, with clang's libFuzzer, ASan and UBSan" OFF)
set(PERK_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize=")

if(NOT CMAKE_BUILD_TYPE AND CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Embed.cmake)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.c)
file(GLOB_RECURSE command_sources CONFIGURE_DEPENDS src/cli/*.c)
list(REMOVE_ITEM library_sources ${command_sources})

# The library with its internals visible, for the command and the tests.
add_library(perk_core STATIC ${library_sources})
target_include_directories(perk_core PUBLIC src include ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(perk_core PUBLIC perk_compiler_flags perk_dependencies)

add_executable(perk ${command_sources})
target_link_libraries(perk PRIVATE perk_core)

if(PERK_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(PERK_BUILD_TESTS OR PERK_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
