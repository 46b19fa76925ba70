add_executable(kernel_check main.c attention.c matmul.c rows.c timing.c)
target_link_libraries(kernel_check PRIVATE felsic_kernels)
add_test(NAME kernels COMMAND kernel_check)

# The AVX-512 tiles again, over SIMDe, so that they are checked on machines that lack the
# instructions. Under the sanitizers they would take minutes to compile.
if(TARGET felsic_kernels_avx512 AND NOT FELSIC_SANITIZE)
  set(flags -DEMULATE_AVX512 -O1 -Wno-psabi -I${CMAKE_CURRENT_SOURCE_DIR})
  felsic_kernel_target(emulated avx512 ${flags})
  felsic_kernel_target(emulatedbf16 avx512 ${flags} -DTARGET_HAS_BF16)
  target_link_libraries(kernel_check PRIVATE felsic_kernels_emulated felsic_kernels_emulatedbf16)
  target_compile_definitions(kernel_check PRIVATE WITH_EMULATED_AVX512)
endif()
