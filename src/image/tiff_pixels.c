/* libtiff's own RGBA reader truncates CMYK and 16-bit grey and mishandles grey with alpha, so it
 * gets only the rare colour spaces. */
#include "image/tiff_pixels.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "image/formats.h"

enum { MAX_BITS = 16, MAX_CHANNELS = 5, MAX_SAMPLES = 16 };
enum { MAX_UNPACKED_BYTES = BUDGET(2000 * 1000 * 1000) };

typedef struct {
    int photometric, bits;
    int colours;  /* channels before alpha; 0 for a colour space that is left to libtiff */
    int alpha;    /* an EXTRASAMPLE_ value; unspecified for none */
    int channels; /* colours, and alpha if any */
    int planes;   /* blocks to read for one area: 1, or one for each channel */
    int step;     /* samples from one pixel to the next within a block */
    uint16_t *palette[3];
    int block_width, block_height; /* a block is a strip or a tile */
    size_t block_bytes, row_bytes;
} tiff_layout;

typedef struct {
    uint8_t levels[1 << MAX_BITS]; /* a sample, scaled to 8 bits */
    uint8_t blocks[];              /* [planes, block_bytes], and 2 bytes for sample_at to overrun */
} tiff_scratch;

static int short_field(TIFF *tiff, uint32_t tag, uint16_t absent) {
    TIFFGetField(tiff, tag, &absent);
    return absent;
}

static uint32_t long_field(TIFF *tiff, uint32_t tag, uint32_t absent) {
    TIFFGetField(tiff, tag, &absent);
    return absent;
}

static bool unreadable(felsic_error *error) {
    return broken_image(error, "TIFF", "its pixel data cannot be read");
}

static int count_colours(TIFF *tiff, tiff_layout *layout) {
    uint16_t **palette = layout->palette;
    switch (layout->photometric) {
    case PHOTOMETRIC_MINISWHITE:
    case PHOTOMETRIC_MINISBLACK:
        return 1;
    case PHOTOMETRIC_PALETTE:
        return TIFFGetField(tiff, TIFFTAG_COLORMAP, &palette[0], &palette[1], &palette[2]) ? 1 : 0;
    case PHOTOMETRIC_RGB:
        return 3;
    case PHOTOMETRIC_SEPARATED:
        return short_field(tiff, TIFFTAG_INKSET, INKSET_CMYK) == INKSET_CMYK ? 4 : 0;
    default:
        return 0;
    }
}

static bool describe_samples(TIFF *tiff, tiff_layout *layout, felsic_error *error) {
    int samples = short_field(tiff, TIFFTAG_SAMPLESPERPIXEL, 1);
    int format = short_field(tiff, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT);
    layout->bits = short_field(tiff, TIFFTAG_BITSPERSAMPLE, 1);
    if (format != SAMPLEFORMAT_UINT && format != SAMPLEFORMAT_VOID)
        return failure(error, FELSIC_UNSUPPORTED, "TIFF with %s samples is not supported",
                       format == SAMPLEFORMAT_INT ? "signed" : "floating-point");
    if (layout->bits < 1 || layout->bits > MAX_BITS || samples > MAX_SAMPLES)
        return failure(error, FELSIC_UNSUPPORTED, "TIFF with %d %d-bit samples is not supported",
                       samples, layout->bits);
    layout->photometric = short_field(tiff, TIFFTAG_PHOTOMETRIC,
                                      samples < 3 ? PHOTOMETRIC_MINISWHITE : PHOTOMETRIC_RGB);
    layout->colours = count_colours(tiff, layout);
    if (samples < layout->colours) return broken_image(error, "TIFF", "too few samples a pixel");

    uint16_t extra_count = 0, *extras = NULL;
    TIFFGetField(tiff, TIFFTAG_EXTRASAMPLES, &extra_count, &extras);
    if (samples > layout->colours && extra_count > 0) layout->alpha = extras[0];
    layout->channels = layout->colours + (layout->alpha != EXTRASAMPLE_UNSPECIFIED);
    bool planar = short_field(tiff, TIFFTAG_PLANARCONFIG, 0) == PLANARCONFIG_SEPARATE;
    layout->planes = planar ? layout->channels : 1;
    layout->step = planar ? 1 : samples;
    return true;
}

static bool describe_blocks(TIFF *tiff, uint32_t width, uint32_t height, tiff_layout *layout,
                            felsic_error *error) {
    bool tiled = TIFFIsTiled(tiff);
    if (tiled) {
        width = long_field(tiff, TIFFTAG_TILEWIDTH, 0);
        height = long_field(tiff, TIFFTAG_TILELENGTH, 0);
    } else if (long_field(tiff, TIFFTAG_ROWSPERSTRIP, height) < height) {
        height = long_field(tiff, TIFFTAG_ROWSPERSTRIP, height);
    }
    layout->block_width = (int)width;
    layout->block_height = (int)height;
    layout->row_bytes = tiled ? TIFFTileRowSize(tiff) : TIFFScanlineSize(tiff);
    layout->block_bytes = layout->row_bytes * height;
    return (image_check_size(width, height, error) && layout->row_bytes > 0) ||
           broken_image(error, "TIFF", "its tiles or strips have an impossible size");
}

/* Tiles may overhang the image by far, and a pixel may have samples that are not used. */
static bool check_unpacked_size(const tiff_layout *layout, int width, int height,
                                felsic_error *error) {
    double bytes = (double)layout->block_bytes * max_int(layout->planes, 1) *
                   divide_up(width, layout->block_width) * divide_up(height, layout->block_height);
    return bytes <= MAX_UNPACKED_BYTES ||
           failure(error, FELSIC_TOO_LARGE, "the TIFF image unpacks to over %d MB",
                   MAX_UNPACKED_BYTES / 1000000);
}

static inline unsigned sample_at(const uint8_t *row, size_t index, int bits) {
    if (bits == 8) return row[index];
    if (bits == 16) {
        uint16_t sample;
        memcpy(&sample, row + 2 * index, sizeof sample);
        return sample;
    }
    size_t bit = index * bits;
    const uint8_t *at = row + bit / 8;
    unsigned window = (unsigned)at[0] << 16 | (unsigned)at[1] << 8 | at[2];
    return window >> (24 - bits - bit % 8) & ((1U << bits) - 1);
}

static inline uint8_t opaque_level(const tiff_layout *layout, const uint8_t *levels,
                                   const unsigned *samples, int c) {
    switch (layout->photometric) {
    case PHOTOMETRIC_MINISWHITE:
        return 255 - levels[samples[0]];
    case PHOTOMETRIC_MINISBLACK:
        return levels[samples[0]];
    case PHOTOMETRIC_PALETTE:
        return layout->palette[c][samples[0]] >> 8;
    case PHOTOMETRIC_RGB:
        return levels[samples[c]];
    default:
        return multiply_levels(255 - levels[samples[c]], 255 - levels[samples[3]]);
    }
}

static void convert_row(tiff_layout layout, const uint8_t *levels, const uint8_t *row, size_t count,
                        uint8_t *restrict to) {
    if (layout.photometric == PHOTOMETRIC_RGB && layout.bits == 8 && layout.step == 3) {
        memcpy(to, row, 3 * count);
        return;
    }
    /* Inks that were multiplied by alpha already lie on white. */
    bool inks =
        layout.photometric == PHOTOMETRIC_SEPARATED || layout.photometric == PHOTOMETRIC_MINISWHITE;
    unsigned samples[MAX_CHANNELS] = {0};
    for (size_t x = 0; x < count; x++, to += 3) {
        for (int c = 0; c < layout.channels; c++)
            samples[c] = layout.planes > 1 ? sample_at(row + c * layout.block_bytes, x, layout.bits)
                                           : sample_at(row, x * layout.step + c, layout.bits);
        for (int c = 0; c < 3; c++) to[c] = opaque_level(&layout, levels, samples, c);
        int alpha = levels[samples[layout.colours]];
        if (layout.alpha == EXTRASAMPLE_UNASSALPHA)
            for (int c = 0; c < 3; c++) to[c] = level_on_white(to[c], alpha);
        else if (layout.alpha == EXTRASAMPLE_ASSOCALPHA && !inks)
            for (int c = 0; c < 3; c++) to[c] = min_int(255, to[c] + 255 - alpha);
    }
}

static bool read_block(TIFF *tiff, const tiff_layout *layout, tiff_scratch *scratch, int left,
                       int top, felsic_image *image) {
    int rows = min_int(layout->block_height, image->height - top);
    tmsize_t room = (tmsize_t)layout->block_bytes;
    for (int plane = 0; plane < layout->planes; plane++) {
        uint8_t *to = scratch->blocks + plane * layout->block_bytes;
        tmsize_t got =
            TIFFIsTiled(tiff)
                ? TIFFReadEncodedTile(tiff, TIFFComputeTile(tiff, left, top, 0, plane), to, room)
                : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, top, plane), to, room);
        if (got < (tmsize_t)(rows * layout->row_bytes)) return false;
    }
    for (int y = 0; y < rows; y++)
        convert_row(*layout, scratch->levels, scratch->blocks + y * layout->row_bytes,
                    min_int(layout->block_width, image->width - left),
                    image_pixel(image, left, top + y));
    return true;
}

static bool read_blocks(TIFF *tiff, const tiff_layout *layout, felsic_image *image,
                        felsic_error *error) {
    tiff_scratch *scratch = allocate(1, sizeof *scratch + layout->planes * layout->block_bytes + 2,
                                     "a TIFF image", error);
    if (!scratch) return false;
    unsigned brightest = (1U << layout->bits) - 1;
    for (unsigned sample = 0; sample <= brightest; sample++)
        scratch->levels[sample] = (sample * 255 + brightest / 2) / brightest;
    bool ok = true;
    for (int top = 0; ok && top < image->height; top += layout->block_height)
        for (int left = 0; ok && left < image->width; left += layout->block_width)
            ok = read_block(tiff, layout, scratch, left, top, image);
    free(scratch);
    return ok || unreadable(error);
}

static bool read_through_rgba(TIFF *tiff, uint32_t width, uint32_t height, felsic_image *image,
                              felsic_error *error) {
    char reason[1024];
    if (!TIFFRGBAImageOK(tiff, reason))
        return failure(error, FELSIC_UNSUPPORTED, "this kind of TIFF is not supported: %s", reason);
    if (!image_allocate(image, width, height, 4, error)) return false;
    /* Asking for the stored orientation stops libtiff from flipping anything. */
    int stored = short_field(tiff, TIFFTAG_ORIENTATION, ORIENTATION_TOPLEFT);
    uint32_t *packed = (uint32_t *)image->pixels;
    if (!TIFFReadRGBAImageOriented(tiff, width, height, packed, stored, 1))
        return unreadable(error);
    for (size_t i = 0; i < (size_t)width * height; i++) {
        uint32_t pixel = packed[i];
        uint8_t rgb[3] = {TIFFGetR(pixel), TIFFGetG(pixel), TIFFGetB(pixel)};
        memcpy(image->pixels + 3 * i, rgb, 3);
    }
    return true;
}

bool tiff_read_pixels(TIFF *tiff, felsic_image *image, felsic_error *error) {
    uint32_t width = long_field(tiff, TIFFTAG_IMAGEWIDTH, 0);
    uint32_t height = long_field(tiff, TIFFTAG_IMAGELENGTH, 0);
    tiff_layout layout = {0};
    if (!image_check_size(width, height, error) || !describe_samples(tiff, &layout, error) ||
        !describe_blocks(tiff, width, height, &layout, error) ||
        !check_unpacked_size(&layout, (int)width, (int)height, error))
        return false;
    if (layout.colours == 0) return read_through_rgba(tiff, width, height, image, error);
    return image_allocate(image, width, height, 3, error) &&
           read_blocks(tiff, &layout, image, error);
}
