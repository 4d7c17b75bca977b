find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
if(PERK_STATIC)
  set(CMAKE_FIND_LIBRARY_SUFFIXES .a)
endif()
pkg_check_modules(PERK_REQUIRED REQUIRED IMPORTED_TARGET libelf libdw libzstd zlib)

add_library(perk_dependencies INTERFACE)
target_link_libraries(perk_dependencies INTERFACE PkgConfig::PERK_REQUIRED Threads::Threads m)

set(PERK_OPTION_MACROS "")
set(PERK_OPTION_LINES "")
option(PERK_OPTIONAL_LIBRARIES "The default of every PERK_WITH_<NAME>" ON)

# An optional library is on when found, unless -DPERK_WITH_<NAME>=OFF. Code tests HAVE_<NAME>.
# LINKS names what to link. One that is LOADED with dlopen is linked only into a static command, and
# is left out of that if it has no LINKS.
function(perk_optional_library name header purpose)
  cmake_parse_arguments(PARSE_ARGV 3 is LOADED "" LINKS)
  string(TOUPPER ${name} upper)
  option(PERK_WITH_${upper} "Use ${name} for ${purpose}, if it is found" ${PERK_OPTIONAL_LIBRARIES})
  find_path(PERK_${upper}_INCLUDE_DIR ${header})
  if(is_LOADED AND NOT PERK_STATIC)
    set(is_LINKS dl)
  endif()
  set(files "")
  foreach(library ${is_LINKS})
    find_library(PERK_LIBRARY_${library} ${library} HINTS ${CMAKE_C_IMPLICIT_LINK_DIRECTORIES})
    list(APPEND files ${PERK_LIBRARY_${library}})
  endforeach()
  if(PERK_WITH_${upper} AND PERK_${upper}_INCLUDE_DIR AND files AND NOT files MATCHES NOTFOUND)
    target_include_directories(perk_dependencies SYSTEM INTERFACE ${PERK_${upper}_INCLUDE_DIR})
    target_link_libraries(perk_dependencies INTERFACE ${files})
    set(have 1)
    set(state "on ")
  else()
    set(have 0)
    set(state "OFF")
  endif()
  set(PERK_OPTION_MACROS "${PERK_OPTION_MACROS}#define HAVE_${upper} ${have}\n" PARENT_SCOPE)
  set(PERK_OPTION_LINES "${PERK_OPTION_LINES}  [ ${state} ] ${name}: ${purpose}\\n" PARENT_SCOPE)
endfunction()

perk_optional_library(libiberty libiberty/demangle.h "demangling" LINKS iberty)
perk_optional_library(libdeflate libdeflate.h "quicker reading of compressed debug files"
  LINKS deflate)
perk_optional_library(liblzma lzma.h "MiniDebugInfo and modules packed with xz" LINKS lzma)
perk_optional_library(libbz2 bzlib.h "unpacking the archives of perf" LOADED LINKS bz2)
perk_optional_library(Zydis Zydis/Zydis.h "x86 instructions: Intel PT, probes, unwinding"
  LINKS Zydis)
perk_optional_library(libpfm4 perfmon/pfmlib_perf_event.h "vendors' names for events"
  LOADED LINKS pfm)
perk_optional_library(Capstone capstone/capstone.h "disassembling for annotate"
  LOADED LINKS capstone)
perk_optional_library(libdebuginfod elfutils/debuginfod.h "fetching debug files" LOADED)
perk_optional_library(ncursesw curses.h "the terminal browser" LOADED LINKS ncursesw tinfo)
perk_optional_library(Jansson jansson.h "vendors' tables of events and metrics"
  LOADED LINKS jansson)
perk_optional_library(OpenCSD opencsd/c_api/opencsd_c_api.h "decoding CoreSight traces"
  LOADED LINKS opencsd_c_api opencsd stdc++)
perk_optional_library(Python dlfcn.h "scripts for script -s" LOADED) # any libpython3 will do
if(PERK_STATIC)
  string(APPEND PERK_OPTION_LINES "  [ OFF ] dlopen: plugins for --dlfilter\\n")
endif()

configure_file(cmake/build_options.h.in generated/build_options.h)
