pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# Programs are named LAYER_WHAT.c, and link that layer and those below it.
function(felsic_test_program kind source)
  get_filename_component(name ${source} NAME_WE)
  string(REGEX MATCH "^[a-z]+" layer ${name})
  add_executable(${kind}_${name} ${source})
  target_link_libraries(${kind}_${name} PRIVATE felsic_${layer})
endfunction()

file(GLOB unit_tests CONFIGURE_DEPENDS unit/*.c)
foreach(source ${unit_tests})
  felsic_test_program(test ${source})
  get_filename_component(name ${source} NAME_WE)
  target_link_libraries(test_${name} PRIVATE PkgConfig::CMOCKA)
  add_test(NAME ${name} COMMAND test_${name})
endforeach()

# A probe prints what one stage computes, for a Python test to compare with the reference.
file(GLOB probes CONFIGURE_DEPENDS probes/*.c)
foreach(source ${probes})
  felsic_test_program(probe ${source})
endforeach()

add_executable(example_answer ${FELSIC_ROOT}/examples/answer.c)
target_link_libraries(example_answer PRIVATE felsic_library)

# `make fuzz` and a test build these. This target is never built: it puts them under clang-tidy.
file(GLOB lint_sources CONFIGURE_DEPENDS faults/*.c fuzz/*.c)
add_library(lint_only OBJECT EXCLUDE_FROM_ALL ${lint_sources})
target_link_libraries(lint_only PRIVATE felsic_base)
target_include_directories(lint_only PRIVATE ${FELSIC_ROOT}/app ${FELSIC_ROOT}/app/cli)

add_subdirectory(kernels)
