set(sources document.c handles.c model.c prompt.c
  batch/batch.c batch/csv.c batch/export.c batch/files.c batch/inputs.c batch/line.c batch/loop.c
  batch/markdown.c batch/markup.c batch/question.c batch/record.c batch/request_line.c batch/table.c)
felsic_layer(api SOURCES ${sources} USES felsic_engine felsic_inspect felsic_template)

# libfelsic.so, which exports felsic.h and nothing else.
add_library(felsic_library SHARED ${sources})
set_target_properties(felsic_library PROPERTIES OUTPUT_NAME felsic)
target_include_directories(felsic_library PUBLIC $<BUILD_INTERFACE:${FELSIC_ROOT}/include>)
target_link_libraries(felsic_library PRIVATE felsic_engine felsic_inspect felsic_template)
