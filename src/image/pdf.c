#include "image/pdf.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/program.h"

enum { MOST_SECONDS = 120, MOST_PIXELS = 16 << 20, PLAIN_DPI = 150, POINTS_PER_INCH = 72 };

/* By name, so that it is read in place and not copied to memory first. */
#define THE_FILE "/dev/stdin"

/* Sides are kept by length, which no rotation changes. */
typedef struct {
    double longer, shorter;
} sides;

typedef struct {
    int file;
    char number[16];
    sides points;
    bool wide; /* as it is shown */
} pdf_page;

static sides sides_of(double width, double height) {
    return (sides){fmax(width, height), fmin(width, height)};
}

static bool complain(const char *errors, felsic_error *error) {
    if (strstr(errors, "Incorrect password"))
        return failure(error, FELSIC_UNSUPPORTED, "the PDF needs a password");
    if (strstr(errors, "Couldn't open file '" THE_FILE) && access("/proc/self/fd", F_OK) != 0)
        return failure(error, FELSIC_IO, "reading a PDF needs /proc to be mounted");
    int length = (int)strcspn(errors, "\n");
    return failure(error, FELSIC_BAD_INPUT, "broken PDF%s%.*s", length ? ": " : "",
                   min_int(length, 200), errors);
}

/* After success the output is a string. */
static bool ask(int file, const char *const *words, program_result *result, felsic_error *error) {
    program_call call = {.words = words,
                         .input = file,
                         .seconds = MOST_SECONDS,
                         .output_bytes = (size_t)MOST_PIXELS * 4,
                         .memory_bytes = (size_t)4 << 30};
    if (program_run(&call, result, error))
        return (result->status == 0 && result->output.length) || complain(result->errors, error);
    if (error->status == FELSIC_UNSUPPORTED)
        error_prefix(error, "reading a PDF needs Poppler (the package poppler-utils)");
    return false;
}

/* What follows the last `label`. The file's own title comes first, and may spell any. */
static const char *after_last(const char *text, size_t length, const char *label) {
    const char *last = "", *end = text + length;
    for (const char *at = text; (at = memmem(at, end - at, label, strlen(label))); last = at)
        at += strlen(label);
    return last;
}

static const char *info_field(const program_result *info, const char *label) {
    return after_last(info->output.data, info->output.length, label);
}

bool pdf_count_pages(int file, int *count, felsic_error *error) {
    program_result info;
    bool ok = ask(file, (const char *[]){"pdfinfo", THE_FILE, NULL}, &info, error);
    if (ok) *count = (int)strtol(info_field(&info, "\nPages:"), NULL, 10);
    buffer_free(&info.output);
    return ok && (*count > 0 || complain("it has no pages", error));
}

/* Reads what %g wrote, whatever the host's locale, and steps over it. */
static double read_number(const char **text) {
    char *end;
    double value = (double)strtol(*text, &end, 10), place = 1;
    if (*end == '.')
        for (end++; *end >= '0' && *end <= '9'; end++) value += (*end - '0') * (place /= 10);
    if (*end == 'e') value *= pow(10, (double)strtol(end + 1, &end, 10));
    *text = end;
    return value;
}

static bool ask_of_page(const pdf_page *page, const char *program, const char *option,
                        const char *last, program_result *result, felsic_error *error) {
    const char *number = page->number;
    const char *words[] = {program, "-f", number, "-l", number, option, THE_FILE, last, NULL};
    return ask(page->file, words, result, error);
}

static bool measure(pdf_page *page, felsic_error *error) {
    program_result info;
    bool ok = ask_of_page(page, "pdfinfo", "-rawdates", NULL, &info, error);
    if (ok) {
        const char *rotation = info_field(&info, " rot:");
        const char *size =
            after_last(info.output.data, *rotation ? rotation - info.output.data : 0, " size:");
        double width = read_number(&size);
        size += strspn(size, " x");
        double height = read_number(&size);
        page->points = sides_of(width, height);
        page->wide = (width > height) != (strtol(rotation, NULL, 10) % 180 != 0);
    }
    buffer_free(&info.output);
    return ok && ((page->points.shorter > 0 && isfinite(page->points.longer)) ||
                  complain("the page has no size", error));
}

static bool is_near(double a, double b) {
    return fabs(a - b) <= 0.02 * b;
}

/* True if the page has just one image, with square pixels, and that fills it. */
static bool find_full_image(const pdf_page *page, sides *pixels) {
    program_result list;
    felsic_error ignored;
    int width = 0, height = 0, across = 0, down = 0;
    char more;
    bool alone = ask_of_page(page, "pdfimages", "-list", NULL, &list, &ignored) &&
                 sscanf(info_field(&list, "---\n"),
                        "%*d %*d %*s %9d %9d %*s %*d %*d %*s %*s %*d %*d %9d %9d %*s %*s %c",
                        &width, &height, &across, &down, &more) == 4;
    buffer_free(&list.output);
    *pixels = sides_of(width, height);
    return alone && across == down &&
           is_near(pixels->longer * POINTS_PER_INCH, page->points.longer * across) &&
           is_near(pixels->shorter * POINTS_PER_INCH, page->points.shorter * across);
}

static bool has_text(const pdf_page *page) {
    program_result text;
    felsic_error ignored;
    bool found = !ask_of_page(page, "pdftotext", "-raw", "-", &text, &ignored) ||
                 strspn(text.output.data, " \n\f") < text.output.length;
    buffer_free(&text.output);
    return found;
}

static sides drawn_size(const pdf_page *page, const tiling_config *tiling) {
    double aspect = page->points.longer / page->points.shorter;
    double longer = tiling ? tiling_useful_side(tiling, page->wide ? aspect : 1 / aspect)
                           : round(page->points.longer * PLAIN_DPI / POINTS_PER_INCH);
    longer = fmax(1, floor(fmin(longer, fmin(sqrt(MOST_PIXELS * aspect), IMAGE_MAX_SIDE))));
    return (sides){longer, INFINITY};
}

/* Pixels to a point. Poppler rounds sizes up, and stretches an image that ends exactly on a pixel's
 * edge over one more, which blurs all of it. So this falls just short. */
static double choose_scale(const pdf_page *page, const tiling_config *tiling) {
    sides drawn = drawn_size(page, tiling), pixels;
    /* Over a coarse image, text is sharper when it is drawn large. */
    bool is_scan = find_full_image(page, &pixels) &&
                   pixels.longer * pixels.shorter <= MOST_PIXELS &&
                   (pixels.longer >= drawn.longer || !has_text(page));
    if (!is_scan) pixels = drawn;
    return fmin((pixels.longer - 0.1) / page->points.longer,
                (pixels.shorter - 0.1) / page->points.shorter);
}

/* Takes over the buffer's memory. */
static bool take_ppm(buffer *file, felsic_image *image, felsic_error *error) {
    int width = 0, height = 0, header = 0;
    sscanf(file->data, "P6 %9d %9d 255%n", &width, &height, &header);
    size_t bytes = (size_t)width * height * 3;
    if (!header || file->length != header + 1 + bytes) return complain("", error);
    if (!image_check_size(width, height, error)) return false;
    memmove(file->data, file->data + header + 1, bytes);
    *image = (felsic_image){width, height, (uint8_t *)file->data};
    *file = (buffer){0};
    return true;
}

/* Poppler draws what it can and exits with 0. Most of its complaints do no harm. */
static bool check_drawing(const felsic_image *image, const char *errors, felsic_error *error) {
    if (strstr(errors, "Missing language pack") || strstr(errors, "Couldn't find a font"))
        return failure(error, FELSIC_UNSUPPORTED,
                       "some of its text cannot be drawn: install poppler-data, and a font for its "
                       "language");
    size_t bytes = (size_t)image->width * image->height * 3;
    bool blank = memcmp(image->pixels, image->pixels + 3, bytes - 3) == 0;
    return !blank || !strstr(errors, "Error") || complain(errors, error);
}

bool pdf_render(int file, int number, const tiling_config *tiling, felsic_image *image,
                felsic_error *error) {
    pdf_page page = {.file = file};
    snprintf(page.number, sizeof page.number, "%d", number);
    if (!measure(&page, error)) return false;
    char dpi[64]; /* with no decimal point, which the locale might respell */
    snprintf(dpi, sizeof dpi, "%.0fe-9", choose_scale(&page, tiling) * POINTS_PER_INCH * 1e9);
    const char *words[] = {"pdftoppm", "-f", page.number, "-l",     page.number,
                           "-r",       dpi,  "-cropbox",  THE_FILE, NULL};
    program_result drawn;
    bool ok = ask(file, words, &drawn, error) && take_ppm(&drawn.output, image, error) &&
              check_drawing(image, drawn.errors, error);
    buffer_free(&drawn.output);
    return ok;
}
