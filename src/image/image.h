/* Decoding an image file into what a person sees. */
#ifndef FELSIC_IMAGE_IMAGE_H
#define FELSIC_IMAGE_IMAGE_H

#include "base/budget.h"
#include "base/error.h"

enum { IMAGE_MAX_PIXELS = BUDGET(180 * 1000 * 1000), IMAGE_MAX_SIDE = 1000 * 1000 };

typedef struct felsic_image {
    int width, height;
    uint8_t *pixels; /* [height, width, 3] */
} felsic_image;

typedef enum { FILE_UNKNOWN, FILE_IMAGE, FILE_TIFF, FILE_PDF } file_kind;

/* By its first kilobyte. An image need not be one that can be decoded. */
file_kind image_file_kind(const uint8_t *bytes, size_t size);

/* Upright, on white, in 8-bit RGB. The message does not name the file: the caller adds that. */
bool image_decode(const uint8_t *bytes, size_t size, felsic_image *image, felsic_error *error);
/* Refuses a size that is empty or past the limits. */
bool image_check_size(int64_t width, int64_t height, felsic_error *error);
/* Frees the pixels. */
void image_release(felsic_image *image);

#endif
