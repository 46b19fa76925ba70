#include <math.h>
#include <stdio.h>

#include "image/formats.h"
#include "image/resize.h"
#include "image/tiff_pixels.h"

typedef struct {
    char text[256]; /* libtiff's first complaint, or empty */
} tiff_complaint;

/* Any number of tags, strips and pages may point at the same bytes, and each gets its own copy. */
enum { MAX_READINGS = 4, SPARE_BYTES = BUDGET(256 << 20) };

static bool is_overread(const image_file *file) {
    return file->bytes_read > MAX_READINGS * file->size + SPARE_BYTES;
}

static bool check_reading(const image_file *file, felsic_error *error) {
    return !is_overread(file) ||
           failure(error, FELSIC_TOO_LARGE, "the TIFF file uses the same bytes too many times");
}

/* Directories lie all through a file of many pages, which would else all become resident. */
static tmsize_t on_read(thandle_t handle, void *to, tmsize_t count) {
    image_file *file = handle;
    tmsize_t copied = is_overread(file) ? 0 : (tmsize_t)image_file_read(file, to, count);
    if (file->mapping) file_release_pages(file->mapping);
    return copied;
}

static tmsize_t on_write(thandle_t file, void *from, tmsize_t count) {
    (void)file;
    (void)from;
    (void)count;
    return -1;
}

static toff_t on_seek(thandle_t handle, toff_t offset, int whence) {
    image_file *file = handle;
    size_t base = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? file->position : file->size;
    file->position = base + offset;
    return file->position;
}

static int on_close(thandle_t file) {
    (void)file;
    return 0;
}

static toff_t on_size(thandle_t file) {
    return ((image_file *)file)->size;
}

/* Returning 1 keeps the message from libtiff's global handlers, which print. */
__attribute__((format(printf, 4, 0))) static int
on_error(TIFF *tiff, void *user, const char *module, const char *format, va_list arguments) {
    (void)tiff;
    (void)module;
    tiff_complaint *complaint = user;
    if (!complaint->text[0]) vsnprintf(complaint->text, sizeof complaint->text, format, arguments);
    return 1;
}

/* The fax and JPEG codecs only warn when they make up pixels for data that is lost. */
__attribute__((format(printf, 4, 0))) static int
on_warning(TIFF *tiff, void *user, const char *module, const char *format, va_list arguments) {
    tiff_complaint warning = {0}, *complaint = user;
    on_error(tiff, &warning, module, format, arguments);
    bool lost = (module && strncmp(module, "Fax", 3) == 0) ||
                strstr(warning.text, "Premature end") ||
                (strstr(warning.text, "Corrupt JPEG") && !strstr(warning.text, "extraneous"));
    if (lost && !complaint->text[0]) *complaint = warning;
    return 1;
}

static bool complain(const tiff_complaint *complaint, felsic_error *error) {
    return broken_image(error, "TIFF", complaint->text[0] ? complaint->text : "it is damaged");
}

static bool is_page(TIFF *tiff) {
    uint32_t kind = 0;
    TIFFGetField(tiff, TIFFTAG_SUBFILETYPE, &kind);
    return !(kind & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK));
}

/* Stands for a page whose directory cannot be read. */
static const uint64_t DAMAGED = UINT64_MAX;

static bool list_pages(TIFF *tiff, buffer *directories, felsic_error *error) {
    for (;;) {
        uint64_t offset = TIFFCurrentDirOffset(tiff);
        if (is_page(tiff)) buffer_append(directories, &offset, sizeof offset);
        if (TIFFLastDirectory(tiff)) break;
        if (TIFFReadDirectory(tiff)) continue;
        buffer_append(directories, &DAMAGED, sizeof DAMAGED);
        break;
    }
    if (directories->failed) return out_of_memory(error, "a TIFF image");
    return directories->length > 0 ||
           failure(error, FELSIC_UNSUPPORTED,
                   "the TIFF file has only thumbnails, as a camera's raw file does");
}

static bool find_only_page(TIFF *tiff, const tiff_complaint *complaint, uint64_t *page,
                           felsic_error *error) {
    buffer directories = {0};
    bool listed = list_pages(tiff, &directories, error);
    size_t count = directories.length / sizeof *page;
    if (listed) memcpy(page, directories.data + (count - 1) * sizeof *page, sizeof *page);
    buffer_free(&directories);
    if (listed && *page == DAMAGED) return complain(complaint, error);
    return listed &&
           (count == 1 || failure(error, FELSIC_UNSUPPORTED,
                                  "the TIFF file has %zu pages, and one image is wanted", count));
}

static bool select_page(TIFF *tiff, const tiff_complaint *complaint, uint64_t page,
                        felsic_error *error) {
    if (page == DAMAGED) return broken_image(error, "TIFF", "it is cut short or damaged from here");
    if (!page && !find_only_page(tiff, complaint, &page, error)) return false;
    return page == TIFFCurrentDirOffset(tiff) || TIFFSetSubDirectory(tiff, page) ||
           complain(complaint, error);
}

static bool read_page(TIFF *tiff, tiff_complaint *complaint, felsic_image *image, int *orientation,
                      felsic_error *error) {
    uint16_t stored = 0, compression = COMPRESSION_NONE;
    TIFFGetField(tiff, TIFFTAG_ORIENTATION, &stored);
    *orientation = stored;
    TIFFGetField(tiff, TIFFTAG_COMPRESSION, &compression);
    if (!TIFFIsCODECConfigured(compression))
        return failure(error, FELSIC_UNSUPPORTED, "TIFF compression %d is not supported",
                       compression);
    /* Odd tags that libtiff has got past do no harm. Complaints about the pixels do. */
    complaint->text[0] = '\0';
    bool ok = tiff_read_pixels(tiff, image, error);
    return complaint->text[0] ? complain(complaint, error) : ok;
}

/* A standard fax has 204 by 98 pixels an inch. A fine one's 204 by 196 look square, and ratios past
 * any fax's come from careless writers. */
static bool make_pixels_square(TIFF *tiff, felsic_image *image, felsic_error *error) {
    static const double LEAST = 1.1, MOST = 4.5;
    float across = 0, down = 0;
    TIFFGetField(tiff, TIFFTAG_XRESOLUTION, &across);
    TIFFGetField(tiff, TIFFTAG_YRESOLUTION, &down);
    if (!(across > 0 && down > 0)) return true;
    double stretch = (double)fmaxf(across, down) / fminf(across, down);
    if (!(stretch >= LEAST && stretch <= MOST)) return true;
    felsic_image square = {0};
    thread_pool *pool = pool_create(1, error);
    bool ok = pool &&
              image_allocate(&square, llround(image->width * (across < down ? stretch : 1)),
                             llround(image->height * (across > down ? stretch : 1)), 3, error) &&
              image_resize(image, FILTER_BICUBIC, pool, &square, error);
    pool_free(pool);
    image_release(image);
    *image = square;
    return ok;
}

static TIFF *open_tiff(image_file *file, tiff_complaint *complaint, felsic_error *error) {
    TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
    if (!options) {
        out_of_memory(error, "a TIFF image");
        return NULL;
    }
    TIFFOpenOptionsSetErrorHandlerExtR(options, on_error, complaint);
    TIFFOpenOptionsSetWarningHandlerExtR(options, on_warning, complaint);
    TIFF *tiff = TIFFClientOpenExt("TIFF", "rm", file, on_read, on_write, on_seek, on_close,
                                   on_size, NULL, NULL, options);
    TIFFOpenOptionsFree(options);
    if (!tiff && check_reading(file, error)) complain(complaint, error);
    return tiff;
}

bool tiff_list_pages(image_file *file, buffer *directories, felsic_error *error) {
    tiff_complaint complaint = {0};
    TIFF *tiff = open_tiff(file, &complaint, error);
    if (!tiff) return false;
    bool ok = list_pages(tiff, directories, error);
    TIFFClose(tiff);
    return check_reading(file, error) && ok;
}

bool decode_tiff(image_file *file, felsic_image *image, int *orientation, felsic_error *error) {
    tiff_complaint complaint = {0};
    TIFF *tiff = open_tiff(file, &complaint, error);
    if (!tiff) return false;
    bool ok = select_page(tiff, &complaint, file->directory, error) &&
              read_page(tiff, &complaint, image, orientation, error) &&
              make_pixels_square(tiff, image, error);
    TIFFClose(tiff);
    return check_reading(file, error) && ok;
}
