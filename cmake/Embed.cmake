# The files of the flame graph page become generated/embedded/NAME.inc: the characters of an array,
# without a NUL. They are written while configuring, so that clang-tidy needs no build first.
file(GLOB embedded_files CONFIGURE_DEPENDS
  src/views/flamegraph/*.css src/views/flamegraph/*.html src/views/flamegraph/*.js)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${embedded_files})

foreach(embedded_file ${embedded_files})
  cmake_path(GET embedded_file FILENAME embedded_name)
  file(READ ${embedded_file} embedded_hex HEX)
  string(REGEX REPLACE ".." "'\\\\x\\0'," embedded_characters ${embedded_hex})
  file(CONFIGURE OUTPUT generated/embedded/${embedded_name}.inc CONTENT "@embedded_characters@\n")
endforeach()
