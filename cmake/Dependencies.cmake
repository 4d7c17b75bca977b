find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(PERK_REQUIRED REQUIRED IMPORTED_TARGET libelf libdw libzstd zlib)

add_library(perk_dependencies INTERFACE)
target_link_libraries(perk_dependencies INTERFACE PkgConfig::PERK_REQUIRED Threads::Threads m)

set(PERK_OPTION_MACROS "")
set(PERK_OPTION_LINES "")
option(PERK_OPTIONAL_LIBRARIES "The default of every PERK_WITH_<NAME>" ON)

# An optional library is on when found, unless -DPERK_WITH_<NAME>=OFF. Code tests HAVE_<NAME>.
function(perk_optional_library name header library purpose)
  string(TOUPPER ${name} upper)
  option(PERK_WITH_${upper} "Use ${name} for ${purpose}, if it is found" ${PERK_OPTIONAL_LIBRARIES})
  find_path(PERK_${upper}_INCLUDE_DIR ${header})
  find_library(PERK_${upper}_LIBRARY ${library})
  if(PERK_WITH_${upper} AND PERK_${upper}_INCLUDE_DIR AND PERK_${upper}_LIBRARY)
    target_include_directories(perk_dependencies SYSTEM INTERFACE ${PERK_${upper}_INCLUDE_DIR})
    target_link_libraries(perk_dependencies INTERFACE ${PERK_${upper}_LIBRARY})
    set(have 1)
    set(state "on ")
  else()
    set(have 0)
    set(state "OFF")
  endif()
  set(PERK_OPTION_MACROS "${PERK_OPTION_MACROS}#define HAVE_${upper} ${have}\n" PARENT_SCOPE)
  set(PERK_OPTION_LINES "${PERK_OPTION_LINES}  [ ${state} ] ${name}: ${purpose}\\n" PARENT_SCOPE)
endfunction()

perk_optional_library(libiberty libiberty/demangle.h iberty "demangling")
perk_optional_library(libdeflate libdeflate.h deflate "quicker reading of compressed debug files")
perk_optional_library(liblzma lzma.h lzma "MiniDebugInfo and modules packed with xz")
perk_optional_library(Zydis Zydis/Zydis.h Zydis "x86 instructions: Intel PT, probes, unwinding")

# Loaded with dlopen, so they need only libdl: linking them would slow every start.
perk_optional_library(libpfm4 perfmon/pfmlib_perf_event.h dl "vendors' names for events")
perk_optional_library(Capstone capstone/capstone.h dl "disassembling for annotate")
perk_optional_library(libdebuginfod elfutils/debuginfod.h dl "fetching debug files")
perk_optional_library(ncursesw curses.h dl "the terminal browser")
perk_optional_library(Jansson jansson.h dl "vendors' tables of events and metrics")
perk_optional_library(OpenCSD opencsd/c_api/opencsd_c_api.h dl "decoding CoreSight traces")
perk_optional_library(Python dlfcn.h dl "scripts for script -s") # any libpython3 will do

configure_file(cmake/build_options.h.in generated/build_options.h)
