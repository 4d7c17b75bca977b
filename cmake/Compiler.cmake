set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

add_library(perk_compiler_flags INTERFACE)
target_compile_definitions(perk_compiler_flags INTERFACE _GNU_SOURCE _FILE_OFFSET_BITS=64)
target_compile_options(perk_compiler_flags INTERFACE
  -Wall -Wextra -Wshadow -Wformat=2 -Wundef -Wvla -Wwrite-strings
  -Wno-missing-field-initializers -Wno-format-nonliteral -Wno-psabi
  $<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes -Wmissing-prototypes>
  -ffunction-sections -fdata-sections -fno-omit-frame-pointer
  # Samples are copied field by field just after they are written, and a load of two would stall.
  -fno-tree-slp-vectorize
  $<$<BOOL:${PERK_WERROR}>:-Werror>)
target_link_options(perk_compiler_flags INTERFACE LINKER:--gc-sections,--as-needed)

if(PERK_FUZZ)
  set(PERK_SANITIZE fuzzer-no-link,address,undefined)
endif()
if(PERK_SANITIZE)
  target_compile_options(perk_compiler_flags INTERFACE
    -fsanitize=${PERK_SANITIZE} -fno-sanitize-recover=all)
  target_link_options(perk_compiler_flags INTERFACE -fsanitize=${PERK_SANITIZE}
    # OpenCSD throws, and a sanitizer looks for the C++ runtime only at the start.
    LINKER:--push-state,--no-as-needed,-l:libstdc++.so.6,--pop-state)
endif()
