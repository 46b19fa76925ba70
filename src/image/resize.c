/* Pillow resamples one axis at a time, with 22-bit fixed-point weights, and rounds to bytes after
 * each. Integer sums can be taken in any order, so only the weights and the order of the two passes
 * have to be Pillow's. */
#include "image/resize.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "image/pixels.h"

enum {
    FRACTION_BITS = 22,
    TAP_GROUP = 8,    /* taps in one vector */
    COLUMN_RUN = 512, /* bytes of a row that are summed together */
    PIXEL_RUN = 64,
    ROWS_PER_TASK = 8,
};

/* A weight is high * 65536 + low. Every CPU multiplies 16-bit lanes fast; SSE2 lacks 32-bit ones.
 */
typedef struct {
    int stride; /* a multiple of TAP_GROUP; the spare weights are 0 */
    struct {
        int first, count;
    } * windows;         /* [outputs] */
    int16_t *low, *high; /* [outputs, stride] */
} filter_bank;

typedef struct {
    const felsic_image *source, *target;
    filter_bank bank;
    int16_t *planes; /* [threads, 3, plane_length]: a source row, one channel after another */
    size_t plane_length;
} resize_pass;

static double sinc(double x) {
    return x == 0 ? 1 : sin(x * M_PI) / (x * M_PI);
}

static double filter_radius(resize_filter filter) {
    return filter == FILTER_LANCZOS ? 3 : filter == FILTER_BICUBIC ? 2 : 1;
}

static double filter_value(resize_filter filter, double x) {
    if (filter == FILTER_LANCZOS) return x >= -3 && x < 3 ? sinc(x) * sinc(x / 3) : 0;
    x = fabs(x);
    if (x >= filter_radius(filter)) return 0;
    if (filter == FILTER_BILINEAR) return 1 - x;
    /* Keys' cubic with a = -0.5. */
    return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : (((x - 5) * x + 8) * x - 4) * -0.5;
}

static void store_weights(const double *values, int count, int16_t *low, int16_t *high) {
    double total = 0;
    for (int i = 0; i < count; i++) total += values[i];
    for (int i = 0; i < count; i++) {
        double scaled = values[i] / total * (1 << FRACTION_BITS);
        int weight = (int)(scaled + copysign(0.5, scaled));
        low[i] = (int16_t)weight;
        high[i] = (int16_t)((weight - low[i]) / 65536);
    }
}

static void bank_free(filter_bank *bank) {
    free(bank->windows);
    free(bank->low);
    free(bank->high);
}

static bool bank_fill(filter_bank *bank, resize_filter filter, int inputs, int outputs,
                      felsic_error *error) {
    double scale = (double)inputs / outputs;
    double stretch = fmax(scale, 1), squeeze = 1 / stretch;
    double radius = filter_radius(filter) * stretch;
    bank->stride = (int)round_up(min_int((int)(2 * radius) + 2, inputs), TAP_GROUP);
    size_t weights = (size_t)outputs * bank->stride;
    const char *what = "resizing the image";
    bank->windows = allocate(outputs, sizeof *bank->windows, what, error);
    bank->low = allocate(weights, sizeof *bank->low, what, error);
    bank->high = allocate(weights, sizeof *bank->high, what, error);
    double *values = allocate(bank->stride, sizeof *values, what, error);
    bool ok = bank->windows && bank->low && bank->high && values;
    for (int i = 0; ok && i < outputs; i++) {
        double centre = (i + 0.5) * scale;
        int first = max_int((int)(centre - radius + 0.5), 0);
        int count = min_int((int)(centre + radius + 0.5), inputs) - first;
        for (int tap = 0; tap < count; tap++)
            values[tap] = filter_value(filter, (first + tap - centre + 0.5) * squeeze);
        bank->windows[i].first = first;
        bank->windows[i].count = count;
        size_t at = (size_t)i * bank->stride;
        store_weights(values, count, bank->low + at, bank->high + at);
    }
    free(values);
    return ok;
}

static inline int32_t join_halves(int32_t low, uint32_t high) {
    return (int32_t)((uint32_t)low + (high << 16));
}

static inline uint8_t round_to_byte(int32_t sum) {
    int16_t level = (int16_t)((sum + (1 << (FRACTION_BITS - 1))) >> FRACTION_BITS);
    return (uint8_t)(level < 0 ? 0 : level > 255 ? 255 : level);
}

/* Spreads the pixels to 4 bytes first: SSE2 can split four channels in vectors, but not three.
 * The CPU is taken to be little-endian. */
static void split_channels(const uint8_t *from, size_t width, int16_t *restrict planes,
                           size_t length) {
    size_t x = 0;
    for (; x + PIXEL_RUN < width; x += PIXEL_RUN) {
        uint32_t spread[PIXEL_RUN];
        for (size_t i = 0; i < PIXEL_RUN; i++) memcpy(&spread[i], from + 3 * (x + i), 4);
        int16_t *restrict red = planes + x, *restrict green = red + length,
                          *restrict blue = green + length;
        for (size_t i = 0; i < PIXEL_RUN; i++) {
            red[i] = (int16_t)(spread[i] & 255);
            green[i] = (int16_t)(spread[i] >> 8 & 255);
            blue[i] = (int16_t)(spread[i] >> 16 & 255);
        }
    }
    for (; x < width; x++)
        for (size_t c = 0; c < 3; c++) planes[c * length + x] = from[3 * x + c];
}

static void resize_row(const resize_pass *pass, int y, int16_t *restrict planes) {
    size_t length = pass->plane_length;
    split_channels(image_pixel(pass->source, 0, y), pass->source->width, planes, length);
    filter_bank bank = pass->bank;
    size_t taps = (size_t)(bank.stride / TAP_GROUP) * TAP_GROUP;
    for (int start = 0; start < pass->target->width; start += PIXEL_RUN) {
        size_t count = min_int(PIXEL_RUN, pass->target->width - start);
        int32_t sums[3 * PIXEL_RUN];
        for (size_t i = 0, x = start; i < count; i++, x++) {
            const int16_t *low = bank.low + x * taps, *high = bank.high + x * taps;
            const int16_t *window = planes + bank.windows[x].first;
            int32_t lows[3] = {0}, highs[3] = {0};
            for (size_t tap = 0; tap < taps; tap++)
                for (size_t c = 0; c < 3; c++) {
                    lows[c] += window[c * length + tap] * low[tap];
                    highs[c] += window[c * length + tap] * high[tap];
                }
            for (size_t c = 0; c < 3; c++) sums[3 * i + c] = join_halves(lows[c], highs[c]);
        }
        uint8_t *to = image_pixel(pass->target, start, y);
        for (size_t i = 0; i < 3 * count; i++) to[i] = round_to_byte(sums[i]);
    }
}

static void blend_rows(const resize_pass *pass, int y) {
    const filter_bank *bank = &pass->bank;
    size_t row_bytes = (size_t)pass->target->width * 3, weights = (size_t)y * bank->stride;
    for (size_t start = 0; start < row_bytes; start += COLUMN_RUN) {
        size_t count = row_bytes - start < COLUMN_RUN ? row_bytes - start : COLUMN_RUN;
        int32_t lows[COLUMN_RUN] = {0};
        uint16_t highs[COLUMN_RUN] = {0}; /* may wrap: only 16 bits reach the sum */
        for (int tap = 0; tap < bank->windows[y].count; tap++) {
            const uint8_t *from =
                image_pixel(pass->source, 0, bank->windows[y].first + tap) + start;
            int16_t low = bank->low[weights + tap], high = bank->high[weights + tap];
            for (size_t i = 0; i < count; i++) {
                lows[i] += from[i] * low;
                highs[i] += from[i] * high;
            }
        }
        uint8_t *to = image_pixel(pass->target, 0, y) + start;
        for (size_t i = 0; i < count; i++) to[i] = round_to_byte(join_halves(lows[i], highs[i]));
    }
}

static void pass_task(void *context, int task, int thread) {
    const resize_pass *pass = context;
    int end = min_int((task + 1) * ROWS_PER_TASK, pass->target->height);
    for (int y = task * ROWS_PER_TASK; y < end; y++) {
        if (pass->planes)
            resize_row(pass, y, pass->planes + pass->plane_length * 3 * thread);
        else
            blend_rows(pass, y);
    }
}

/* The two images differ in width or in height, not both. */
static bool resize_axis(const felsic_image *source, resize_filter filter, thread_pool *pool,
                        const felsic_image *target, felsic_error *error) {
    resize_pass pass = {.source = source, .target = target};
    bool across = source->width != target->width;
    bool ok = across ? bank_fill(&pass.bank, filter, source->width, target->width, error)
                     : bank_fill(&pass.bank, filter, source->height, target->height, error);
    if (ok && across) {
        pass.plane_length = round_up((size_t)source->width + pass.bank.stride, 32);
        pass.planes = allocate(pass.plane_length * 3 * pool_threads(pool), sizeof *pass.planes,
                               "resizing the image", error);
        ok = pass.planes != NULL;
    }
    if (ok) pool_run(pool, divide_up(target->height, ROWS_PER_TASK), pass_task, &pass);
    free(pass.planes);
    bank_free(&pass.bank);
    return ok;
}

bool image_resize(const felsic_image *source, resize_filter filter, thread_pool *pool,
                  const felsic_image *target, felsic_error *error) {
    int lost_columns = source->width - target->width, lost_rows = source->height - target->height;
    if (lost_columns == 0 && lost_rows == 0) {
        memcpy(target->pixels, source->pixels, (size_t)source->width * source->height * 3);
        return true;
    }
    if (lost_columns == 0 || lost_rows == 0)
        return resize_axis(source, filter, pool, target, error);

    /* Pillow 13's choice. The order shows in the rounding. */
    bool height_first = lost_rows > 0 && lost_rows > 2 * lost_columns;
    felsic_image between = {0};
    bool ok = image_allocate(&between, height_first ? source->width : target->width,
                             height_first ? target->height : source->height, 3, error) &&
              resize_axis(source, filter, pool, &between, error) &&
              resize_axis(&between, filter, pool, target, error);
    image_release(&between);
    return ok;
}
