# The kernel checker alone, for arm64, run under qemu-user. It needs no library but libc.
cmake_minimum_required(VERSION 3.20)
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_BUILD_TYPE Release)
project(felsic_cross LANGUAGES C)

set(FELSIC_WERROR ON)
include(../../../cmake/layers.cmake)
add_link_options(-static)

felsic_layer(base SOURCES ${FELSIC_ROOT}/src/base/error.c ${FELSIC_ROOT}/src/base/system.c
                          ${FELSIC_ROOT}/src/base/file.c USES m)
add_subdirectory(${FELSIC_ROOT}/src/kernels kernels)

enable_testing()
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -cpu max)
add_subdirectory(.. check)
add_test(NAME kernels_without_i8mm
         COMMAND qemu-aarch64 -cpu neoverse-n1 $<TARGET_FILE:kernel_check>)
