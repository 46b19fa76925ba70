#include <math.h>
#include <string.h>

#include "check.h"

/* One product's typical error, as a share of its size: rounding to 24 bits, to bf16's 8, to a
 * 2,800th of the mean size, and to a 38th of it, a 9th, and a 4th. */
static const double NOISE[WEIGHT_FORMAT_COUNT] = {
    [WEIGHTS_F32] = 2e-7,  [WEIGHTS_BF16] = 2.4e-3, [WEIGHTS_Q16] = 1.5e-4,
    [WEIGHTS_Q8] = 1.1e-2, [WEIGHTS_Q6] = 3.5e-2,   [WEIGHTS_Q4] = 7e-2};

enum { MOST_DEVIATIONS = 6 };

panel_product prepare_product(const kernel_table *kernels, weight_format format,
                              const float *weights, const float *activations, int rows,
                              int inputs) {
    size_t stride = padded_width(inputs);
    panel_product p = {kernels,
                       format,
                       rows,
                       inputs,
                       guarded(panel_bytes(format, inputs)),
                       guarded(sizeof(input_slab) * rows * slab_count(format, inputs))};
    for (int column = 0; column < PANEL; column++)
        kernels->matmul[format].pack(weights + column * stride, inputs, p.panel, column);
    for (int row = 0; row < rows; row++)
        kernels->matmul[format].prepare(activations + row * stride, inputs, p.slabs + row, rows);
    return p;
}

static float *multiply(panel_product p, int first, int count) {
    float *sums = guarded(sizeof(float[PANEL]) * count);
    memset(sums, 0xff, sizeof(float[PANEL]) * count);
    p.kernels->matmul[p.format].multiply(p.slabs + first, p.rows, count, p.panel, p.inputs, sums);
    return sums;
}

/* Copies of the panel, abreast, must each give the tile's bits. */
static bool abreast_agrees(panel_product p, const float *expected) {
    const matmul_kernels *kernels = &p.kernels->matmul[p.format];
    size_t bytes = panel_bytes(p.format, p.inputs), slabs = slab_count(p.format, p.inputs);
    bool same = true;
    for (int rows = 1; kernels->multiply_abreast && rows <= min_int(p.rows, FEW_ROWS); rows++) {
        int count = 1 + (p.inputs + rows) % ABREAST;
        size_t floats = (size_t)rows * PANEL;
        input_slab *few = guarded(sizeof *few * slabs * rows);
        char *panels = guarded(bytes * count);
        float *sums = guarded(sizeof *sums * floats * count);
        for (size_t i = 0; i < slabs; i++)
            memcpy(few + i * rows, p.slabs + i * p.rows, sizeof *few * rows);
        for (int i = 0; i < count; i++) memcpy(panels + i * bytes, p.panel, bytes);
        kernels->multiply_abreast(&(abreast_product){few, panels, sums, rows, count, p.inputs});
        for (int i = 0; i < count; i++)
            same &= same_bits(sums + i * floats, expected, sizeof *sums * floats);
    }
    return same;
}

static double exact_dot(const float *a, const float *b, int count) {
    double sum = 0;
    for (int i = 0; i < count; i++) sum += (double)a[i] * b[i];
    return sum;
}

/* `spread` is the error allowed, in the format's noise, for vectors of length 1. */
static void compare(const kernel_table *kernels, weight_format format, const float *weights,
                    const float *activations, int rows, int inputs, double spread,
                    const char *what) {
    panel_product p = prepare_product(kernels, format, weights, activations, rows, inputs);
    const float *sums = multiply(p, 0, rows);
    size_t stride = padded_width(inputs);
    bool close = true, same = abreast_agrees(p, sums);
    for (int row = 0; row < rows; row++, sums += PANEL) {
        const float *a = activations + row * stride;
        double length = sqrt(exact_dot(a, a, inputs));
        for (int column = 0; column < PANEL; column++) {
            const float *w = weights + column * stride;
            double allowed = spread * NOISE[format] * length * sqrt(exact_dot(w, w, inputs));
            close &= fabs(sums[column] - exact_dot(a, w, inputs)) <= allowed;
        }
        same &= same_bits(multiply(p, row, 1), sums, sizeof(float[PANEL]));
    }
    expect(close, "matmul format %d, %s, %d rows of %d: wrong sums", format, what, rows, inputs);
    expect(same, "matmul format %d, %s, %d rows of %d: a row alone differs", format, what, rows,
           inputs);
    release_all();
}

static void check_sizes(const kernel_table *kernels, weight_format format) {
    static const int inputs[] = {17, 64, 65, 130, 192, 256, 300, 588, 1152};
    static const int rows[] = {1, 2, 3, 4, 5, 6, 7, 13, 26};
    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        for (size_t r = i % 3; r < COUNT_OF(rows); r += 3) {
            /* Far outside the range of fp16, on both sides. */
            float *weights = random_rows(PANEL, inputs[i], 1e-7F);
            float *activations = random_rows(rows[r], inputs[i], 1e6F);
            compare(kernels, format, weights, activations, rows[r], inputs[i],
                    MOST_DEVIATIONS / sqrt(inputs[i]), "random");
        }
    }
}

/* The default precision's quality must not depend on the CPU, however that keeps its sums. */
static void check_q8_noise(const kernel_table *kernels) {
    enum { INPUTS = 512, ROWS = 128 };
    const float *weights = random_rows(PANEL, INPUTS, 1),
                *activations = random_rows(ROWS, INPUTS, 1);
    const float *sums =
        multiply(prepare_product(kernels, WEIGHTS_Q8, weights, activations, ROWS, INPUTS), 0, ROWS);
    double errors = 0, squares = 0;
    for (size_t i = 0; i < (size_t)ROWS * PANEL; i++) {
        double exact =
            exact_dot(activations + i / PANEL * INPUTS, weights + i % PANEL * INPUTS, INPUTS);
        errors += (sums[i] - exact) * (sums[i] - exact);
        squares += exact * exact;
    }
    double noise = sqrt(errors / squares);
    expect(noise <= NOISE[WEIGHTS_Q8], "q8's rounding noise is %g", noise);
    release_all();
}

/* A lone value rotates into codes that are all at their limit, and a constant row is the longest
 * that int16 codes allow: an integer sum that saturates or wraps shows here. */
static void check_extremes(const kernel_table *kernels, weight_format format) {
    enum { INPUTS = 512 };
    float *values = random_rows(PANEL, INPUTS, 0);
    for (int row = 0; row < PANEL; row++) {
        float sign = row % 2 ? -1 : 1, *at = values + (size_t)row * INPUTS;
        at[(size_t)row / 2 * 16] = sign;
        for (int i = 0; row < 4 && i < INPUTS; i++) at[i] = row < 2 ? sign : 0;
    }
    compare(kernels, format, values, values, PANEL, INPUTS, MOST_DEVIATIONS, "extremes");
}

static void check_non_finite(const kernel_table *kernels, weight_format format) {
    enum { INPUTS = 448, ROWS = 7 };
    float *activations = random_rows(ROWS, INPUTS, 1);
    for (int row = 0; row < ROWS; row++)
        activations[row * INPUTS + row * 73] = row % 2 ? INFINITY : NAN;
    const float *sums = multiply(
        prepare_product(kernels, format, random_rows(PANEL, INPUTS, 1), activations, ROWS, INPUTS),
        0, ROWS);
    bool passed_on = true;
    for (int i = 0; i < ROWS * PANEL; i++) passed_on &= !isfinite(sums[i]);
    expect(passed_on, "matmul format %d hides a NaN or an infinity", format);
    release_all();
}

void check_matmul(const kernel_table *kernels) {
    for (weight_format format = 0; format < WEIGHT_FORMAT_COUNT; format++) {
        check_sizes(kernels, format);
        check_extremes(kernels, format);
        check_non_finite(kernels, format);
    }
    check_q8_noise(kernels);
}
