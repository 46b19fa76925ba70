# Each file becomes a row of web.c's table. It is done while configuring, so that the linter has it.
set(rows "")
foreach(name index.html style.css icon.svg app.js api.js markdown.js tables.js tiles.js elements.js)
  file(READ ${name} hex HEX)
  string(REGEX REPLACE ".." "0x\\0," bytes ${hex})
  string(APPEND rows "WEB_FILE(\"${name}\", ${bytes})\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${name})
endforeach()
file(CONFIGURE OUTPUT web_files.inc CONTENT "${rows}" @ONLY)

target_sources(felsic PRIVATE web.c)
target_include_directories(felsic PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
