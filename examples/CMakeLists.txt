# Each file is a program, which the tests run.
enable_language(CXX)

file(GLOB example_sources CONFIGURE_DEPENDS *.c *.cpp)
foreach(source ${example_sources})
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE perk_core)
endforeach()
