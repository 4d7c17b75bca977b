pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
# The distribution's Python first: it is the one that sees the distribution's pytest.
find_program(PERK_PYTHON python3 HINTS /usr/bin REQUIRED)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC perk_core PkgConfig::CMOCKA)

# Further arguments are NAME=VALUE for its environment.
function(add_pytest name path)
  add_test(NAME ${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    COMMAND ${PERK_PYTHON} -B -m pytest -q -rs -p no:cacheprovider ${path}
      --junit-xml=${CMAKE_CURRENT_BINARY_DIR}/reports/${name}.xml)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "PERK_BUILD=${PROJECT_BINARY_DIR};${ARGN}")
endfunction()

# Each FOLDER/test_NAME.c is a cmocka program, and each FOLDER/test_NAME.py a pytest module.
file(GLOB test_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.c */test_*.py)
list(FILTER test_files EXCLUDE REGEX "^(kernels|static)/")
foreach(test_file ${test_files})
  string(REGEX REPLACE "/test_(.*)\\.(c|py)$" "_\\1_\\2" name ${test_file})
  if(test_file MATCHES "\\.c$")
    add_executable(${name} ${test_file})
    target_link_libraries(${name} PRIVATE test_support)
    add_test(NAME ${name} COMMAND ${name})
  else()
    add_pytest(${name} ${test_file})
  endif()
endforeach()

# All of kernels/ is one program for each guest, which then boots once.
file(STRINGS ../scripts/packages.txt guests REGEX "^guest ")
list(TRANSFORM guests REPLACE "^guest +([^ ]+).*" "\\1")
foreach(guest ${guests})
  add_pytest(guest_${guest} kernels PERK_GUEST=${guest})
endforeach()

# Lets a guest use the library.
add_executable(use_meter kernels/use_meter.c)
target_link_libraries(use_meter PRIVATE perk_core)

# The flag parser belongs to the command, not to the library.
target_sources(cli_flags_c PRIVATE ../src/cli/flags.c)
target_sources(cli_config_file_c PRIVATE ../src/cli/config_file.c)

# Lets the Python tests ask src/symbols about any address.
add_executable(symbols_lookup symbols/lookup.c)
target_link_libraries(symbols_lookup PRIVATE perk_core)

# Lets them see the frames that the public API gives.
add_executable(print_sources session/print_sources.c)
target_link_libraries(print_sources PRIVATE perk_core)

# Lets them decode a trace through the public API.
add_executable(count_samples pt/count_samples.c)
target_link_libraries(count_samples PRIVATE perk_core)

# Lets them run `perk record` on hardware that the machine lacks.
add_executable(simulated_record record/simulated_record.c)
target_link_libraries(simulated_record PRIVATE perk_commands)

# Lets them run any command, and stock perf, on a model of a processor.
add_library(model_preload MODULE models/model_preload.c)
target_link_libraries(model_preload PRIVATE perk::perk)
target_compile_definitions(model_preload PRIVATE _GNU_SOURCE)

# Lets them run a cross build as they would a native one.
if(CMAKE_CROSSCOMPILING_EMULATOR)
  list(JOIN CMAKE_CROSSCOMPILING_EMULATOR "' '" emulator)
  foreach(program perk tests/symbols_lookup)
    file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/emulated/${program}
      CONTENT "#!/bin/sh\nexec '${emulator}' '${PROJECT_BINARY_DIR}/${program}' \"$@\"\n"
      FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
  endforeach()
endif()

add_subdirectory(faults)
