/* Resampling that gives the same bytes as Pillow's Image.resize. */
#ifndef FELSIC_IMAGE_RESIZE_H
#define FELSIC_IMAGE_RESIZE_H

#include "base/pool.h"
#include "image/image.h"

/* Pillow's numbers, as `resample` gives them. */
typedef enum { FILTER_LANCZOS = 1, FILTER_BILINEAR = 2, FILTER_BICUBIC = 3 } resize_filter;

/* Fills the pixels of `target`, which the caller has sized and allocated. */
bool image_resize(const felsic_image *source, resize_filter filter, thread_pool *pool,
                  const felsic_image *target, felsic_error *error);

#endif
