/* Making and converting 8-bit pixels. */
#ifndef FELSIC_IMAGE_PIXELS_H
#define FELSIC_IMAGE_PIXELS_H

#include "image/image.h"

/* Zeroed pixels of 3 bytes, or of 4 for one of the conversions below. */
bool image_allocate(felsic_image *image, int64_t width, int64_t height, int channels,
                    felsic_error *error);

/* These turn four channels into RGB, in place. */
void image_from_rgba(felsic_image *image);
void image_from_inverted_cmyk(felsic_image *image);

static inline uint8_t *image_pixel(const felsic_image *image, int x, int y) {
    return image->pixels + ((size_t)y * image->width + x) * 3;
}

/* The product of two fractions of 255, rounded. */
static inline uint8_t multiply_levels(unsigned a, unsigned b) {
    return (uint8_t)((a * b + 127) / 255);
}

static inline uint8_t level_on_white(unsigned level, unsigned alpha) {
    return (uint8_t)(255 - multiply_levels(255 - level, alpha));
}

#endif
