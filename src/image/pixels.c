#include "image/pixels.h"

#include <inttypes.h>
#include <stdlib.h>

bool image_check_size(int64_t width, int64_t height, felsic_error *error) {
    if (width < 1 || height < 1)
        return failure(error, FELSIC_BAD_INPUT, "an image of %" PRId64 "x%" PRId64 " has no pixels",
                       width, height);
    double pixels = (double)width * (double)height;
    if (pixels > IMAGE_MAX_PIXELS)
        return failure(error, FELSIC_TOO_LARGE,
                       "the image is %" PRId64 "x%" PRId64 ", over the limit of %d megapixels",
                       width, height, IMAGE_MAX_PIXELS / 1000000);
    if (width > IMAGE_MAX_SIDE || height > IMAGE_MAX_SIDE)
        return failure(error, FELSIC_TOO_LARGE,
                       "the image is %" PRId64 "x%" PRId64 ", over the limit of %d pixels a side",
                       width, height, IMAGE_MAX_SIDE);
    return true;
}

bool image_allocate(felsic_image *image, int64_t width, int64_t height, int channels,
                    felsic_error *error) {
    if (!image_check_size(width, height, error)) return false;
    image->width = (int)width;
    image->height = (int)height;
    image->pixels = allocate((size_t)(width * height), channels, "the image's pixels", error);
    return image->pixels != NULL;
}

void image_release(felsic_image *image) {
    free(image->pixels);
    *image = (felsic_image){0};
}

static inline void fold_fourth_channel(felsic_image *image, uint8_t fold(unsigned, unsigned)) {
    size_t count = (size_t)image->width * image->height;
    uint8_t *pixels = image->pixels;
    for (size_t i = 0; i < count; i++) {
        unsigned fourth = pixels[4 * i + 3];
        for (int c = 0; c < 3; c++)
            pixels[3 * i + c] = fourth == 255 ? pixels[4 * i + c] : fold(pixels[4 * i + c], fourth);
    }
}

void image_from_rgba(felsic_image *image) {
    fold_fourth_channel(image, level_on_white);
}

void image_from_inverted_cmyk(felsic_image *image) {
    fold_fourth_channel(image, multiply_levels);
}
