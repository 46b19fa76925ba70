/* One decoder for each file format. */
#ifndef FELSIC_IMAGE_FORMATS_H
#define FELSIC_IMAGE_FORMATS_H

#include <string.h>

#include "base/buffer.h"
#include "base/file.h"
#include "image/orientation.h"
#include "image/pixels.h"

typedef struct {
    const uint8_t *bytes;
    size_t size, position;
    size_t bytes_read;          /* in all, which is more than `size` if parts are read again */
    uint64_t directory;         /* of the TIFF page to read; 0 if there must be only one */
    const mapped_file *mapping; /* that holds the bytes, or NULL */
} image_file;

/* Gives RGB as it is stored, and sets `orientation` if the file has one. The caller releases the
 * image even after a failure. */
typedef bool image_decoder(image_file *file, felsic_image *image, int *orientation,
                           felsic_error *error);

image_decoder decode_png, decode_jpeg, decode_webp, decode_tiff, decode_gif;

/* As image_decode. */
bool image_decode_file(image_file *file, felsic_image *image, felsic_error *error);
/* Refuses a file that no decoder takes. */
bool image_check_format(const uint8_t *bytes, size_t size, felsic_error *error);
/* Appends the offset of each page's directory, as a uint64_t. One that is damaged comes last. */
bool tiff_list_pages(image_file *file, buffer *directories, felsic_error *error);

#define CUT_SHORT "the file is cut short"
#define broken_image(error, format, cause) \
    failure(error, FELSIC_BAD_INPUT, "broken %s image: %s", format, cause)

/* Returns how many bytes were left to copy, up to `count`. */
static inline size_t image_file_read(image_file *file, void *to, size_t count) {
    if (file->position >= file->size) return 0;
    if (count > file->size - file->position) count = file->size - file->position;
    memcpy(to, file->bytes + file->position, count);
    file->position += count;
    file->bytes_read += count;
    return count;
}

#endif
