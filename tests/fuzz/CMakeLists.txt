# `make fuzz` runs each fuzzer as a test. To search for longer, after that:
#   cd build-fuzz/tests/fuzz && ../../fuzz_NAME -dict=NAME.dict -max_total_time=600 seeds/NAME
set(FELSIC_PYTHON python3 CACHE STRING "A Python that has tests/requirements.txt")

# These read no input, and would take minutes to compile with the checks.
get_directory_property(unchecked DIRECTORY ${FELSIC_ROOT}/src/kernels BUILDSYSTEM_TARGETS)
foreach(target ${unchecked} felsic_ops felsic_model)
  target_compile_options(${target} PRIVATE -O0 -g0 -fno-sanitize=all -fno-sanitize=fuzzer-no-link)
endforeach()

felsic_layer(fuzzing SOURCES parts.c mutate.c USES felsic_base)
target_compile_options(felsic_fuzzing PRIVATE -fno-sanitize=fuzzer-no-link)

add_test(NAME seeds COMMAND ${FELSIC_PYTHON} -m fuzz.seeds ${CMAKE_CURRENT_BINARY_DIR}
         WORKING_DIRECTORY ${FELSIC_ROOT}/tests)
set_tests_properties(seeds PROPERTIES FIXTURES_SETUP seeds)

add_custom_target(fuzzers)

# felsic_fuzzer(NAME RUNS LAYER [JSON]): JSON adds the mutations of mutate.c.
function(felsic_fuzzer name runs layer)
  add_executable(fuzz_${name} ${name}.c)
  add_dependencies(fuzzers fuzz_${name})
  target_link_libraries(fuzz_${name} PRIVATE felsic_fuzzing felsic_${layer})
  # As a position-independent program, clang 14's ASan crashes at random on newer kernels.
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer -no-pie)
  if(JSON IN_LIST ARGN)
    target_link_options(fuzz_${name} PRIVATE -u LLVMFuzzerCustomMutator)
  endif()
  # What is compared includes addresses and json-c's random hashes, which would make runs differ.
  # So would the thread that watches resident memory.
  add_test(NAME ${name} COMMAND fuzz_${name} -seed=1 -runs=${runs} -reload=0 -use_cmp=0
           -use_memmem=0 -rss_limit_mb=0 -malloc_limit_mb=1024 -timeout=30
           -dict=${name}.dict seeds/${name})
  set_tests_properties(${name} PROPERTIES FIXTURES_REQUIRED seeds)
endfunction()

felsic_fuzzer(batch 5000 api JSON)
felsic_fuzzer(cache 1000 checkpoint)
felsic_fuzzer(config 2000 inspect JSON)
felsic_fuzzer(grammar 2000 grammar JSON)
felsic_fuzzer(image 4000 image)
felsic_fuzzer(request 3000 api JSON)
felsic_fuzzer(safetensors 4000 checkpoint JSON)
felsic_fuzzer(template 4000 template JSON)
felsic_fuzzer(tokenizer 1000 text JSON)

set(server_sources cli/console.c cli/input.c cli/support.c server/body.c server/bytes.c
    server/fields.c server/images.c server/job.c server/news.c server/ollama_read.c
    server/openai_read.c server/problem.c server/request.c)
list(TRANSFORM server_sources PREPEND ${FELSIC_ROOT}/app/)
target_sources(fuzz_request PRIVATE ${server_sources})
target_include_directories(fuzz_request PRIVATE ${FELSIC_ROOT}/app ${FELSIC_ROOT}/app/cli
                           ${FELSIC_ROOT}/src/compat)
