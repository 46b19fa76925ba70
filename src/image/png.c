#include <png.h>

#include "base/numbers.h"
#include "image/formats.h"

static void on_error(png_structp png, png_const_charp message) {
    (void)broken_image(png_get_error_ptr(png), "PNG", message);
    png_longjmp(png, 1);
}

static void on_warning(png_structp png, png_const_charp message) {
    (void)png;
    (void)message;
}

static void on_read(png_structp png, png_bytep to, size_t count) {
    if (image_file_read(png_get_io_ptr(png), to, count) != count) png_error(png, CUT_SHORT);
}

static bool read_pixels(png_structp png, png_infop info, felsic_image *image, felsic_error *error) {
    /* The size is checked below, with a message that gives it. */
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    /* libpng would inflate these and keep them, to a thousand times the file's size. */
    static const png_byte UNUSED[][5] = {"iCCP", "iTXt", "sPLT", "tEXt", "zTXt"};
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, (png_const_bytep)UNUSED,
                                COUNT_OF(UNUSED));
    png_read_info(png, info);
    bool has_alpha = (png_get_color_type(png, info) & PNG_COLOR_MASK_ALPHA) ||
                     png_get_valid(png, info, PNG_INFO_tRNS);
    int channels = has_alpha ? 4 : 3;
    if (!image_allocate(image, png_get_image_width(png, info), png_get_image_height(png, info),
                        channels, error))
        return false;
    png_set_expand(png);
    png_set_scale_16(png);
    png_set_gray_to_rgb(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    size_t stride = (size_t)image->width * channels;
    if (png_get_rowbytes(png, info) != stride) png_error(png, "inconsistent transparency");
    for (int pass = 0; pass < passes; pass++)
        for (int y = 0; y < image->height; y++) png_read_row(png, image->pixels + y * stride, NULL);
    if (has_alpha) image_from_rgba(image);
    return true;
}

static bool try_read_pixels(png_structp png, png_infop info, felsic_image *image,
                            felsic_error *error) {
    if (setjmp(png_jmpbuf(png))) return false;
    return read_pixels(png, info, image, error);
}

/* EXIF may follow the pixels. They are whole by now, so a missing end chunk does no harm. */
static int read_orientation(png_structp png, png_infop info) {
    felsic_error ignored;
    png_set_error_fn(png, &ignored, on_error, on_warning);
    if (!setjmp(png_jmpbuf(png))) png_read_end(png, info);
    png_bytep exif = NULL;
    png_uint_32 size = 0;
    return png_get_eXIf_1(png, info, &size, &exif) ? exif_orientation(exif, size) : 0;
}

bool decode_png(image_file *file, felsic_image *image, int *orientation, felsic_error *error) {
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, error, on_error, on_warning);
    png_infop info = png_create_info_struct(png);
    png_set_read_fn(png, file, on_read);
    bool ok = info ? try_read_pixels(png, info, image, error) : out_of_memory(error, "a PNG image");
    if (ok) *orientation = read_orientation(png, info);
    png_destroy_read_struct(&png, &info, NULL);
    return ok;
}
