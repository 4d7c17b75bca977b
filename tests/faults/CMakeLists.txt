# Builds of the command and of a user of the library in which any one call can be made to fail.
add_library(fault_injector OBJECT injector.c)
target_link_libraries(fault_injector PUBLIC perk_core)
target_compile_options(fault_injector PRIVATE -fno-builtin)
foreach(name main aligned_alloc mmap64 pthread_create fork write pwrite64 fallocate64 mkdir rename
    symlink linkat close)
  target_link_options(fault_injector INTERFACE LINKER:--wrap=${name})
endforeach()

add_executable(faulty_perk ${PROJECT_SOURCE_DIR}/src/cli/main.c)
target_link_libraries(faulty_perk PRIVATE fault_injector perk_commands)

add_executable(faulty_user library_user.c)
target_link_libraries(faulty_user PRIVATE fault_injector)
