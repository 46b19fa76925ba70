pkg_check_modules(JSONC REQUIRED IMPORTED_TARGET GLOBAL json-c)
felsic_layer(base
  SOURCES arena.c buffer.c error.c file.c json.c json_text.c pool.c program.c region.c system.c
          work.c
  USES PkgConfig::JSONC Threads::Threads m)
