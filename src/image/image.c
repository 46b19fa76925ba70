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

static const image_format *recognise(const uint8_t *bytes, size_t size) {
    for (size_t i = 0; i < COUNT_OF(FORMATS); i++)
        if (has_signature(&FORMATS[i], bytes, size)) return &FORMATS[i];
    return NULL;
}

static bool has_near_start(const uint8_t *bytes, size_t size, size_t within, const char *text) {
    return size && memmem(bytes, size < within ? size : within, text, strlen(text));
}

file_kind image_file_kind(const uint8_t *bytes, size_t size) {
    const image_format *format = recognise(bytes, size);
    if (format) return strcmp(format->name, "TIFF") == 0 ? FILE_TIFF : FILE_IMAGE;
    /* Readers allow a PDF some bytes before its header, and mail and servers put them there. */
    return has_near_start(bytes, size, 1024, "%PDF-") ? FILE_PDF : FILE_UNKNOWN;
}

bool image_check_format(const uint8_t *bytes, size_t size, felsic_error *error) {
    if (size == 0) return failure(error, FELSIC_BAD_INPUT, "the image file is empty");
    const image_format *format = recognise(bytes, size);
    if (format && format->decode) return true;
    if (image_file_kind(bytes, size) == FILE_PDF)
        return failure(error, FELSIC_UNSUPPORTED, "a PDF is not taken here: give a page's image");
    /* A web page saved in place of an image often has icons in it. */
    const char *name = format                                       ? format->name
                       : has_near_start(bytes, size, 4096, "<html") ? "HTML"
                       : has_near_start(bytes, size, 4096, "<svg")  ? "SVG"
                                                                    : NULL;
    if (!name) return failure(error, FELSIC_BAD_INPUT, "not a " READABLE_FORMATS " image");
    return failure(error, FELSIC_UNSUPPORTED,
                   "%s is not supported: convert it to " READABLE_FORMATS, name);
}

bool image_decode_file(image_file *file, felsic_image *image, felsic_error *error) {
    *image = (felsic_image){0};
    int orientation = 0;
    if (image_check_format(file->bytes, file->size, error) &&
        recognise(file->bytes, file->size)->decode(file, image, &orientation, error) &&
        image_make_upright(image, orientation, error))
        return true;
    image_release(image);
    return false;
}

bool image_decode(const uint8_t *bytes, size_t size, felsic_image *image, felsic_error *error) {
    return image_decode_file(&(image_file){.bytes = bytes, .size = size}, image, error);
}
