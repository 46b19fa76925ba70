#include "web/web.h"

#include <string.h>

#include "support.h"

#define WEB_FILE(name, ...) \
    {name, (const unsigned char[]){__VA_ARGS__}, sizeof((const unsigned char[]){__VA_ARGS__})},

static const web_file FILES[] = {
#include "web_files.inc"
};

const web_file *web_find(const char *path) {
    const char *name = strncmp(path, "/web/", 5) == 0 ? path + 5 : "index.html";
    for (size_t i = 0; i < COUNT_OF(FILES); i++)
        if (strcmp(FILES[i].name, name) == 0) return &FILES[i];
    return NULL;
}

const char *web_content_type(const web_file *file) {
    static const char *const TYPES[][2] = {{".css", "text/css; charset=utf-8"},
                                           {".js", "text/javascript; charset=utf-8"},
                                           {".svg", "image/svg+xml"}};
    for (size_t i = 0; i < COUNT_OF(TYPES); i++)
        if (strstr(file->name, TYPES[i][0])) return TYPES[i][1];
    return "text/html; charset=utf-8";
}
