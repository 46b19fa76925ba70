# The wheel's built files. pip adds python/felsic itself.
find_package(Python REQUIRED COMPONENTS Interpreter)

set(declarations ${CMAKE_CURRENT_BINARY_DIR}/_declarations.py)
add_custom_command(OUTPUT ${declarations}
  COMMAND Python::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/declare.py ${declarations}
  DEPENDS declare.py ${FELSIC_ROOT}/include/felsic.h ${FELSIC_ROOT}/include/felsic/types.h VERBATIM)
add_custom_target(felsic_declarations ALL DEPENDS ${declarations})

install(FILES ${declarations} DESTINATION felsic)
install(TARGETS felsic felsic_library DESTINATION felsic)
