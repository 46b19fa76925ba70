/* PDF pages, by Poppler's programs, which keeps their code and their crashes out of the process.
 * `file` is a descriptor of a regular file. Pages count from 1. */
#ifndef FELSIC_IMAGE_PDF_H
#define FELSIC_IMAGE_PDF_H

#include "image/tiling.h"

bool pdf_count_pages(int file, int *count, felsic_error *error);

/* As large as `tiling` can use, which may be NULL. A scan gives its own pixels. The caller releases
 * the image even after a failure. */
bool pdf_render(int file, int page, const tiling_config *tiling, felsic_image *image,
                felsic_error *error);

#endif
