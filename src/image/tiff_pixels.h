/* Turning the samples of a TIFF page into RGB. */
#ifndef FELSIC_IMAGE_TIFF_PIXELS_H
#define FELSIC_IMAGE_TIFF_PIXELS_H

#include <tiffio.h>

#include "image/image.h"

/* Reads the current page, as it is stored. The caller releases the image even after a failure. */
bool tiff_read_pixels(TIFF *tiff, felsic_image *image, felsic_error *error);

#endif
