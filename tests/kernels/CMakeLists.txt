add_executable(kernel_check main.c attention.c matmul.c rows.c scan.c timing.c)
target_link_libraries(kernel_check PRIVATE felsic_kernels)
add_test(NAME kernels COMMAND kernel_check)

# The VNNI tiles again, over SIMDe, so that they are checked on machines that lack the
# instructions. Under the sanitizers they would take minutes to compile.
if(TARGET felsic_kernels_avx512 AND NOT FELSIC_SANITIZE)
  set(flags -include ${CMAKE_CURRENT_SOURCE_DIR}/emulated_x86.h -O1 -Wno-psabi)
  felsic_kernel_target(simde_avxvnni avx2 ${flags} -DTARGET_HAS_VNNI)
  felsic_kernel_target(simde_avx512bf16 avx512 ${flags} -DTARGET_HAS_BF16)
  target_link_libraries(kernel_check PRIVATE felsic_kernels_simde_avxvnni
                                             felsic_kernels_simde_avx512bf16)
  target_compile_definitions(kernel_check PRIVATE WITH_SIMDE)
  # clang-tidy sees these sources through the real targets.
  set_target_properties(felsic_kernels_simde_avxvnni felsic_kernels_simde_avx512bf16
                        PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endif()
