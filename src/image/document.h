/* A file as pages: a PDF, a TIFF, or any other image as one page. Messages name the file. */
#ifndef FELSIC_IMAGE_DOCUMENT_H
#define FELSIC_IMAGE_DOCUMENT_H

#include <stdio.h>

#include "base/buffer.h"
#include "base/file.h"
#include "image/tiling.h"

enum { DOCUMENT_MAX_PAGES = 100000 };

typedef struct felsic_document {
    char *name;
    file_kind kind;
    mapped_file file; /* its bytes, which are `copy` if they came from memory */
    char *copy;
    FILE *pdf;
    buffer directories; /* of a TIFF: where each page's is, as uint64_t */
    int page_count;
    int *chosen;
    int chosen_count;
} felsic_document;

/* `pages` is as in "1-3,7,10-", or NULL for all. With no `bytes`, `name` is a path to read. */
felsic_document *document_open(const char *name, const void *bytes, size_t size, const char *pages,
                               felsic_error *error);
void document_free(felsic_document *self);

/* `tiling`, which may be NULL, sets the size of a PDF's page. */
bool document_render(const felsic_document *self, int page, const tiling_config *tiling,
                     felsic_image *image, felsic_error *error);

/* Sets chosen[page - 1] for those of the first `count` pages that `ranges` names. */
bool pages_choose(const char *ranges, int count, bool *chosen, felsic_error *error);

#endif
