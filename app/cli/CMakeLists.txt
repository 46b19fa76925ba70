pkg_check_modules(CLI REQUIRED IMPORTED_TARGET json-c libcurl libedit libutf8proc nettle)

# The library as a front end sees it: the public header, and nothing under src/.
add_library(felsic_public INTERFACE)
target_include_directories(felsic_public INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(felsic_public INTERFACE $<LINK_ONLY:felsic_api>)

add_executable(felsic
  main.c arguments.c console.c input.c manual.c support.c
  run.c score.c tokenize.c bench.c pull.c inspect.c serve.c
  answer.c chat.c conversation.c editor.c explanation.c likelihood.c npy.c runner.c timings.c
  batch/batch.c batch/exports.c batch/journal.c batch/tally.c
  hub/cache.c hub/checksum.c hub/download.c hub/http.c hub/hub.c hub/sketch.c)
target_include_directories(felsic PRIVATE . ${FELSIC_ROOT}/src/compat)
target_link_libraries(felsic PRIVATE felsic_public PkgConfig::CLI Threads::Threads m)
