/* Reading the user's text and images. Any file may be a pipe, and "-" is standard input. */
#ifndef FELSIC_CLI_INPUT_H
#define FELSIC_CLI_INPUT_H

#include "arguments.h"

typedef struct {
    char *data; /* followed by a NUL; release it with free() */
    size_t length;
} input_bytes;

/* Drops a byte-order mark, and refuses anything but UTF-8. */
bool read_text(const char *path, input_bytes *text, felsic_error *error);
/* Whether a pipe or a file has bytes there that nothing has asked for. It takes none, nor waits. */
bool standard_input_was_left(void);
bool read_schema_file(const char *path, input_bytes *schema, felsic_error *error);
/* `name` is for the message. */
bool require_utf8(const char *name, const char *text, size_t length, felsic_error *error);

/* A zeroed list is empty. Empty it after use, even if adding to it failed. */
typedef struct {
    felsic_image **items;
    int count;
    felsic_document **waiting; /* opened, and not yet rendered */
    int waiting_count;
} image_list;

/* Files are opened first, to refuse a wrong one at once, and rendered when there is a model. */
bool open_document(image_list *images, const char *path, const char *pages, felsic_error *error);
bool open_documents(image_list *images, const arguments *args, felsic_error *error);
bool render_documents(image_list *images, const felsic_model *model, felsic_error *error);
void keep_first_images(image_list *images, int count);

felsic_image *read_first_page(const char *path, felsic_error *error);

#endif
