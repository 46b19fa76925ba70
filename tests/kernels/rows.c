#include <math.h>
#include <string.h>

#include "check.h"

static double activate(activation kind, double x) {
    switch (kind) {
    case ACTIVATION_SILU:
        return x / (1 + exp(-x));
    case ACTIVATION_GELU_TANH:
        return x / 2 * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
    case ACTIVATION_GELU:
        return x / 2 * (1 + erf(x / sqrt(2)));
    case ACTIVATION_QUICK_GELU:
        return x / (1 + exp(-1.702 * x));
    case ACTIVATION_RELU:
        return fmax(x, 0);
    case ACTIVATION_RELU_SQUARED:
        return fmax(x, 0) * x;
    case ACTIVATION_TANH:
        return tanh(x);
    default:
        return x;
    }
}

static void check_finish(const kernel_table *kernels, epilogue how, bool biased) {
    enum { ROWS = 11, STRIDE = 3 * PANEL };
    float *sums = random_rows(ROWS, PANEL, 3), *bias = random_rows(1, PANEL, biased ? 1 : 0);
    sums[0] = -1e5F, sums[1] = 1e5F, sums[2] = -100, sums[3] = 0;
    const float *before = random_rows(ROWS, STRIDE, 1);
    float *output =
        memcpy(guarded(sizeof(float[ROWS][STRIDE])), before, sizeof(float[ROWS][STRIDE]));
    kernels->finish(&how, sums, biased ? bias : NULL, ROWS, output, STRIDE);

    bool close = true;
    for (int i = 0; i < ROWS * STRIDE; i++) {
        int column = i % STRIDE, at = i / STRIDE * PANEL + column;
        double expected = before[i], size = 0;
        if (column < (how.gated ? PANEL / 2 : PANEL)) {
            double x = sums[at] + bias[column];
            double gate = how.gated ? sums[at + PANEL / 2] + bias[column + PANEL / 2] : 1;
            expected =
                (how.residual ? before[i] : 0) + how.scale * gate * activate(how.activation, x);
            size = fabs(expected) + fabs(gate) * fmax(fabs(x), fabs(activate(how.activation, x)));
        }
        close &= fabs(output[i] - expected) <= 5e-7 * size;
    }
    expect(close, "finish: activation %d, gated %d, residual %d", how.activation, how.gated,
           how.residual);
    release_all();
}

static void check_normalize(const kernel_table *kernels, int width, bool centered) {
    float *row = random_rows(1, width, 0.01F), *output = random_rows(1, padded_width(width), 1);
    double mean = 0, variance = 0;
    for (int i = 0; i < width; i++) mean += (row[i] += 0.03F) * (centered ? 1.0 / width : 0);
    for (int i = 0; i < width; i++) variance += (row[i] - mean) * (row[i] - mean) / width;
    norm_weights norm = {random_rows(1, width, 1), centered ? random_rows(1, width, 1) : NULL,
                         1e-5F, centered};
    kernels->normalize(&norm, row, width, output);
    bool close = true;
    for (int i = 0; i < padded_width(width); i++) {
        double expected = (row[i] - mean) / sqrt(variance + norm.epsilon) * norm.weight[i];
        close &=
            fabs(output[i] - expected - (centered ? norm.bias[i] : 0)) <= (i < width ? 5e-6 : 0);
    }
    expect(close, "normalize: width %d, centered %d", width, centered);
    release_all();
}

static float decode_half(unsigned bits, int mantissa_bits) {
    int top = (1 << (15 - mantissa_bits)) - 1, exponent = (int)(bits >> mantissa_bits) & top;
    int mantissa = (int)bits & ((1 << mantissa_bits) - 1);
    if (exponent == top) return NAN;
    float size = ldexpf((float)(mantissa + (exponent ? 1 << mantissa_bits : 0)),
                        max_int(exponent, 1) - top / 2 - mantissa_bits);
    return bits >> 15 ? -size : size;
}

/* Every 16-bit pattern, from an odd address, in runs that are all finite or all not. */
static void check_widen(const kernel_table *kernels, element_type type, int mantissa_bits) {
    enum { RUN = 128 };
    char *source = (char *)guarded(RUN * sizeof(uint16_t) + 1) + 1;
    float *output = guarded(RUN * sizeof *output);
    bool right = true;
    for (unsigned first = 0; first < 0x10000; first += RUN) {
        for (unsigned i = 0; i < RUN; i++)
            memcpy(source + i * sizeof(uint16_t), &(uint16_t){(uint16_t)(first + i)},
                   sizeof(uint16_t));
        bool finite = !isnan(decode_half(first, mantissa_bits));
        right &= kernels->widen(type, source, RUN, output) == finite;
        for (unsigned i = 0; finite && i < RUN; i++)
            right &= output[i] == decode_half(first + i, mantissa_bits);
    }
    expect(right, "widen: type %d", type);
    release_all();
}

void check_rows(const kernel_table *kernels) {
    for (activation kind = ACTIVATION_NONE; kind < ACTIVATION_COUNT; kind++)
        for (int flags = 0; flags < 8; flags++)
            check_finish(kernels, (epilogue){kind, flags & 1, flags & 2, 0.22F}, flags & 4);
    static const int widths[] = {1, 15, 64, 100, 1152};
    for (size_t i = 0; i < 2 * COUNT_OF(widths); i++)
        check_normalize(kernels, widths[i / 2], i % 2);
    check_widen(kernels, ELEMENT_BF16, 7);
    check_widen(kernels, ELEMENT_F16, 10);
}
