#include <setjmp.h>
#include <stdio.h>

#include <jpeglib.h>

#include <jerror.h>

#include "base/numbers.h"
#include "image/formats.h"

/* Encoders write about ten. Each costs a pass over the image, however short it is. */
enum { MAX_SCANS = 500 };

typedef struct {
    struct jpeg_decompress_struct jpeg; /* first, so that a callback can find the rest */
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    bool end_marker_optional;
    int orientation;
    felsic_error *error;
    jmp_buf failed;
} jpeg_reader;

static void on_error(j_common_ptr jpeg) {
    jpeg_reader *reader = (jpeg_reader *)jpeg;
    int code = jpeg->err->msg_code;
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    if (code == JERR_OUT_OF_MEMORY)
        (void)out_of_memory(reader->error, "a JPEG image");
    else if (code == JERR_BAD_PRECISION || code == JERR_SOF_UNSUPPORTED)
        error_set(reader->error, FELSIC_UNSUPPORTED, "%s", message);
    else
        (void)broken_image(reader->error, "JPEG", code == JWRN_JPEG_EOF ? CUT_SHORT : message);
    longjmp(reader->failed, 1);
}

/* libjpeg only warns when it makes up pixels for data that is lost. */
static void on_message(j_common_ptr jpeg, int level) {
    if (level >= 0) return;
    switch (jpeg->err->msg_code) {
    case JWRN_ADOBE_XFORM:
    case JWRN_EXTRANEOUS_DATA:
    case JWRN_JFIF_MAJOR:
    case JWRN_NOT_SEQUENTIAL:
        return;
    case JWRN_JPEG_EOF:
        if (((jpeg_reader *)jpeg)->end_marker_optional) return;
        break;
    default:
        break;
    }
    on_error(jpeg);
}

static void on_progress(j_common_ptr jpeg) {
    jpeg_reader *reader = (jpeg_reader *)jpeg;
    if (reader->jpeg.input_scan_number <= MAX_SCANS) return;
    error_set(reader->error, FELSIC_TOO_LARGE, "the JPEG image has over %d scans", MAX_SCANS);
    longjmp(reader->failed, 1);
}

/* Read in place, since libjpeg takes quadratic time to save markers. */
static boolean on_exif_marker(j_decompress_ptr jpeg) {
    jpeg_reader *reader = (jpeg_reader *)jpeg;
    struct jpeg_source_mgr *source = jpeg->src;
    const uint8_t *at = source->next_input_byte;
    size_t length = source->bytes_in_buffer < 2 ? 2 : (size_t)max_int(2, at[0] << 8 | at[1]);
    if (length <= source->bytes_in_buffer && !reader->orientation)
        reader->orientation = exif_orientation(at + 2, length - 2);
    source->skip_input_data(jpeg, (long)length);
    return TRUE;
}

/* A lone Huffman scan that lacks data raises a warning of its own, unless zeros stand in for the
 * data, as in an unfinished download. */
static bool can_do_without_end_marker(struct jpeg_decompress_struct *jpeg, const image_file *file) {
    return !jpeg_has_multiple_scans(jpeg) && !jpeg->arith_code &&
           memcmp(file->bytes + file->size - 4, "\0\0\0\0", 4) != 0;
}

static bool read_image(jpeg_reader *reader, const image_file *file, felsic_image *image,
                       int *orientation) {
    struct jpeg_decompress_struct *jpeg = &reader->jpeg;
    jpeg_create_decompress(jpeg);
    jpeg->progress = &reader->progress;
    jpeg_mem_src(jpeg, file->bytes, file->size);
    jpeg_set_marker_processor(jpeg, JPEG_APP0 + 1, on_exif_marker);
    jpeg_read_header(jpeg, TRUE);
    *orientation = reader->orientation;
    reader->end_marker_optional = can_do_without_end_marker(jpeg, file);

    bool cmyk = jpeg->num_components == 4;
    int channels = cmyk ? 4 : 3;
    jpeg->out_color_space = cmyk ? JCS_CMYK : JCS_EXT_RGB;
    if (!image_allocate(image, jpeg->image_width, jpeg->image_height, channels, reader->error))
        return false;
    jpeg_start_decompress(jpeg);
    while (jpeg->output_scanline < jpeg->output_height) {
        JSAMPROW row = image->pixels + (size_t)jpeg->output_scanline * image->width * channels;
        jpeg_read_scanlines(jpeg, &row, 1);
    }
    jpeg_finish_decompress(jpeg);
    /* Adobe's programs store the inks inverted, and Pillow takes every file to be theirs. */
    if (cmyk) image_from_inverted_cmyk(image);
    return true;
}

static bool try_read_image(jpeg_reader *reader, const image_file *file, felsic_image *image,
                           int *orientation) {
    if (setjmp(reader->failed)) return false;
    return read_image(reader, file, image, orientation);
}

bool decode_jpeg(image_file *file, felsic_image *image, int *orientation, felsic_error *error) {
    jpeg_reader reader = {.progress.progress_monitor = on_progress, .error = error};
    reader.jpeg.err = jpeg_std_error(&reader.errors);
    reader.errors.error_exit = on_error;
    reader.errors.emit_message = on_message;
    bool ok = try_read_image(&reader, file, image, orientation);
    jpeg_destroy_decompress(&reader.jpeg);
    return ok;
}
