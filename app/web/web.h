/* The page's files, which are built into the program. */
#ifndef FELSIC_WEB_WEB_H
#define FELSIC_WEB_WEB_H

#include <stddef.h>

typedef struct {
    const char *name;
    const unsigned char *data;
    size_t size;
} web_file;

/* A file by its path under "/web/", or NULL. Any other path is the page itself. */
const web_file *web_find(const char *path);
const char *web_content_type(const web_file *file);

#endif
