#include "image/orientation.h"

#include <string.h>

#include "base/numbers.h"
#include "image/pixels.h"

enum { ORIENTATION_TAG = 274, TYPE_SHORT = 3, TYPE_LONG = 4, ENTRY_BYTES = 12 };

typedef struct {
    const uint8_t *bytes;
    size_t size;
    bool big_endian;
} exif_block;

/* 0 past the end. */
static uint32_t read_number(const exif_block *block, uint64_t offset, int length) {
    if (offset + length > block->size) return 0;
    uint32_t value = 0;
    for (int i = 0; i < length; i++)
        value = value << 8 | block->bytes[offset + (block->big_endian ? i : length - 1 - i)];
    return value;
}

int exif_orientation(const uint8_t *bytes, size_t size) {
    static const char prefix[6] = "Exif\0";
    if (size >= sizeof prefix && memcmp(bytes, prefix, sizeof prefix) == 0) {
        bytes += sizeof prefix;
        size -= sizeof prefix;
    }
    if (size < 4 || (memcmp(bytes, "II*\0", 4) != 0 && memcmp(bytes, "MM\0*", 4) != 0)) return 0;
    exif_block block = {bytes, size, bytes[0] == 'M'};
    uint64_t directory = read_number(&block, 4, 4);
    uint64_t entries = read_number(&block, directory, 2);
    for (uint64_t i = 0; i < entries; i++) {
        uint64_t entry = directory + 2 + i * ENTRY_BYTES;
        uint32_t type = read_number(&block, entry + 2, 2);
        if (read_number(&block, entry, 2) != ORIENTATION_TAG) continue;
        if (type != TYPE_SHORT && type != TYPE_LONG) return 0;
        uint32_t value = read_number(&block, entry + 8, type == TYPE_SHORT ? 2 : 4);
        return value <= 8 ? (int)value : 0;
    }
    return 0;
}

/* Copies in narrow bands, so that a quarter turn reads each cache line once. */
static void gather(const uint8_t *origin, ptrdiff_t step_x, ptrdiff_t step_y, int band,
                   const felsic_image *target) {
    for (int left = 0; left < target->width; left += band) {
        int count = min_int(band, target->width - left);
        for (int y = 0; y < target->height; y++) {
            const uint8_t *from = origin + left * step_x + y * step_y;
            uint8_t *to = image_pixel(target, left, y);
            for (ptrdiff_t x = 0; x < count; x++) memcpy(to + 3 * x, from + x * step_x, 3);
        }
    }
}

bool image_make_upright(felsic_image *image, int orientation, felsic_error *error) {
    if (orientation < 2 || orientation > 8) return true;
    /* The stored corner that belongs at the top left, and whether stored rows become columns. */
    bool right = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
    bool bottom = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
    bool turned = orientation >= 5;

    felsic_image upright;
    if (!image_allocate(&upright, turned ? image->height : image->width,
                        turned ? image->width : image->height, 3, error))
        return false;
    const uint8_t *origin =
        image_pixel(image, right ? image->width - 1 : 0, bottom ? image->height - 1 : 0);
    ptrdiff_t across = right ? -3 : 3;
    ptrdiff_t down = (ptrdiff_t)image->width * (bottom ? -3 : 3);
    if (turned)
        gather(origin, down, across, 128, &upright);
    else
        gather(origin, across, down, upright.width, &upright);
    image_release(image);
    *image = upright;
    return true;
}
