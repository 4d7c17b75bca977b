# A toolchain file for Debian's arm64 cross compiler. The target's libraries are in sysroot/ of the
# build folder, where scripts/make-sysroot puts them, and qemu-user runs what is built.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)

# CMake reads this file again for each trial project, whose build folder is another.
set(PERK_SYSROOT ${CMAKE_BINARY_DIR}/sysroot CACHE PATH "The target's headers and libraries")
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES PERK_SYSROOT)

set(CMAKE_SYSROOT ${PERK_SYSROOT})
# The compiler brings a C library too, of another update, and their headers must not mix.
set(CMAKE_C_FLAGS_INIT
  "-isystem ${PERK_SYSROOT}/usr/include/aarch64-linux-gnu -isystem ${PERK_SYSROOT}/usr/include")
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${PERK_SYSROOT})
set(ENV{PKG_CONFIG_LIBDIR} ${PERK_SYSROOT}/usr/lib/aarch64-linux-gnu/pkgconfig)

set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L ${PERK_SYSROOT})
