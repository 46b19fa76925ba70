/* EXIF orientation: 1 is upright, 2 to 8 are the flips and quarter turns. */
#ifndef FELSIC_IMAGE_ORIENTATION_H
#define FELSIC_IMAGE_ORIENTATION_H

#include "image/image.h"

/* Reads an EXIF block, with or without its "Exif" prefix. 0 if it is damaged or does not say. */
int exif_orientation(const uint8_t *bytes, size_t size);

/* Leaves the image alone for any value but 2 to 8. */
bool image_make_upright(felsic_image *image, int orientation, felsic_error *error);

#endif
