#include "image/image.h"

#include "base/numbers.h"
#include "image/formats.h"

#ifdef FELSIC_TIFF
#define TIFF_DECODER decode_tiff
#define READABLE_FORMATS "PNG, JPEG, WebP, TIFF or GIF"
#else
#define TIFF_DECODER NULL
#define READABLE_FORMATS "PNG, JPEG, WebP or GIF"
#endif

typedef struct {
    const char *name;
    image_decoder *decode; /* NULL for a format that is only recognised */
    const char *signature; /* '?' stands for any byte */
    size_t length;
} image_format;

#define SIGNATURE(text) text, sizeof(text) - 1

static const image_format FORMATS[] = {
    {"PNG", decode_png, SIGNATURE("\x89PNG")},
    {"JPEG", decode_jpeg, SIGNATURE("\xff\xd8\xff")},
    {"WebP", decode_webp, SIGNATURE("RIFF????WEBP")},
    {"GIF", decode_gif, SIGNATURE("GIF8?a")},
    {"TIFF", TIFF_DECODER, SIGNATURE("II*\0")},
    {"TIFF", TIFF_DECODER, SIGNATURE("MM\0*")},
    {"TIFF", TIFF_DECODER, SIGNATURE("II+\0")}, /* BigTIFF */
    {"TIFF", TIFF_DECODER, SIGNATURE("MM\0+")},
    {"PDF", NULL, SIGNATURE("%PDF-")},
    {"BMP", NULL, SIGNATURE("BM?????????????\0\0\0")},
    {"AVIF", NULL, SIGNATURE("????ftypavi")},
    {"HEIC", NULL, SIGNATURE("????ftyphe")},
    {"HEIC/AVIF", NULL, SIGNATURE("????ftypmif1")},
    {"HEIC/AVIF", NULL, SIGNATURE("????ftypmsf1")},
};

static bool has_signature(const image_format *format, const uint8_t *bytes, size_t size) {
    if (size < format->length) return false;
    for (size_t i = 0; i < format->length; i++)
        if (format->signature[i] != '?' && (uint8_t)format->signature[i] != bytes[i]) return false;
    return true;
}

static bool starts_with_markup(const uint8_t *bytes, size_t size, const char *tag) {
    return memmem(bytes, size < 4096 ? size : 4096, tag, strlen(tag)) != NULL;
}

static const image_format *recognise(const uint8_t *bytes, size_t size) {
    static const image_format html = {.name = "HTML"}, svg = {.name = "SVG"};
    for (size_t i = 0; i < COUNT_OF(FORMATS); i++)
        if (has_signature(&FORMATS[i], bytes, size)) return &FORMATS[i];
    /* A web page saved in place of an image often has icons in it. */
    if (starts_with_markup(bytes, size, "<html")) return &html;
    return starts_with_markup(bytes, size, "<svg") ? &svg : NULL;
}

bool image_decode(const uint8_t *bytes, size_t size, felsic_image *image, felsic_error *error) {
    *image = (felsic_image){0};
    if (size == 0) return failure(error, FELSIC_BAD_INPUT, "the image file is empty");
    const image_format *format = recognise(bytes, size);
    if (!format) return failure(error, FELSIC_BAD_INPUT, "not a " READABLE_FORMATS " image");
    if (!format->decode)
        return failure(error, FELSIC_UNSUPPORTED,
                       "%s is not supported: convert it to " READABLE_FORMATS, format->name);
    image_file file = {.bytes = bytes, .size = size};
    int orientation = 0;
    if (format->decode(&file, image, &orientation, error) &&
        image_make_upright(image, orientation, error))
        return true;
    image_release(image);
    return false;
}
