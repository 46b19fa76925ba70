/* Element-wise work on rows: activations, norms and widening to f32. */
#include <math.h>

#include "kernels/generic/vector.h"

/* x * sigmoid(z) */
INLINE vfloat times_sigmoid(vfloat x, vfloat z) {
    return x / (1 + vec_exp2(-vec_max(vec_splat(-126), z * LOG2_E), true));
}

/* The normal tail by Abramowitz and Stegun's formula 7.1.26, within 1e-7. */
INLINE vfloat gelu(vfloat x) {
    vfloat t = 1 / vec_fma(vec_abs(x), vec_splat(0.3275911F * (float)M_SQRT1_2), vec_splat(1));
    vfloat p = vec_fma(vec_splat(1.061405429F), t, vec_splat(-1.453152027F));
    p = vec_fma(p, t, vec_splat(1.421413741F));
    p = vec_fma(p, t, vec_splat(-0.284496736F));
    p = vec_fma(p, t, vec_splat(0.254829592F));
    vfloat tail = 0.5F * p * t * vec_exp2(x * x * (-0.5F * LOG2_E), true);
    return x * vec_select(x < 0, tail, 1 - tail);
}

INLINE vfloat activate(activation kind, vfloat x) {
    switch (kind) {
    case ACTIVATION_SILU:
        return times_sigmoid(x, x);
    case ACTIVATION_GELU_TANH: /* 1 + tanh(u) is twice sigmoid(2u) */
        return times_sigmoid(x,
                             1.59576912F * x * vec_fma(x * x, vec_splat(0.044715F), vec_splat(1)));
    case ACTIVATION_GELU:
        return gelu(x);
    case ACTIVATION_QUICK_GELU:
        return times_sigmoid(x, 1.702F * x);
    case ACTIVATION_RELU:
        return vec_select(x < 0, (vfloat){0}, x);
    case ACTIVATION_RELU_SQUARED:
        return vec_select(x < 0, (vfloat){0}, x * x);
    case ACTIVATION_TANH:
        return x * vec_tanh_ratio(x);
    default:
        return x;
    }
}

INLINE vfloat biased(const float *sums, const float *bias, int column) {
    return bias ? vec_load(sums + column) + vec_load(bias + column) : vec_load(sums + column);
}

INLINE void finish_as(activation kind, const epilogue *how, const float *sums, const float *bias,
                      int rows, float *output, size_t stride) {
    enum { ROWS_AHEAD = 8 }; /* the rows are too far apart for the hardware to fetch ahead */
    const epilogue steps = *how;
    int columns = steps.gated ? PANEL / 2 : PANEL;
    for (int row = 0; row < rows; row++, sums += PANEL, output += stride) {
        for (int column = 0; column < columns; column += LANES) {
            if (row + ROWS_AHEAD < rows)
                __builtin_prefetch(output + ROWS_AHEAD * stride + column, 1);
            vfloat v = activate(kind, biased(sums, bias, column));
            if (steps.gated) v *= biased(sums, bias, PANEL / 2 + column);
            v *= steps.scale;
            vec_store(output + column, steps.residual ? vec_load(output + column) + v : v);
        }
    }
}

/* The usual activations have loops of their own, so that the others do not slow them. */
static void finish(const epilogue *how, const float *sums, const float *bias, int rows,
                   float *output, size_t stride) {
    if (how->activation == ACTIVATION_NONE)
        finish_as(ACTIVATION_NONE, how, sums, bias, rows, output, stride);
    else if (how->activation == ACTIVATION_SILU)
        finish_as(ACTIVATION_SILU, how, sums, bias, rows, output, stride);
    else if (how->activation == ACTIVATION_GELU_TANH)
        finish_as(ACTIVATION_GELU_TANH, how, sums, bias, rows, output, stride);
    else
        finish_as(how->activation, how, sums, bias, rows, output, stride);
}

/* The sum of (x - mean) or of its square, over a row's real columns. */
INLINE float sum_row(const float *row, int width, float mean, bool squares) {
    vfloat sums[BLOCK / LANES] = {0};
    for (int first = 0; first < width; first += BLOCK) {
        UNROLLED for (int i = 0; i < BLOCK / LANES; i++) {
            int column = first + i * LANES;
            vint real = vec_lane_numbers() < width - column;
            vfloat v = (vfloat)((vint)(vec_load(row + column) - mean) & real);
            sums[i] = squares ? vec_fma(v, v, sums[i]) : sums[i] + v;
        }
    }
    UNROLLED for (int i = 1; i < BLOCK / LANES; i++) sums[0] += sums[i];
    return vec_sum(sums[0]);
}

static void normalize(const norm_weights *norm, const float *row, int width, float *output) {
    float mean = norm->centered ? sum_row(row, width, 0, false) / (float)width : 0;
    float variance = sum_row(row, width, mean, true) / (float)width;
    /* Squares that overflow must not pass for a row of zeros. */
    float inverse = isinf(variance) ? NAN : 1 / sqrtf(variance + norm->epsilon);
    const float *weight = norm->weight, *bias = norm->bias;
    for (int column = 0; column < padded_width(width); column += LANES) {
        vfloat v = (vec_load(row + column) - mean) * inverse * vec_load(weight + column);
        vec_store(output + column, bias ? v + vec_load(bias + column) : v);
    }
    /* A NaN that one request left in the residual's padding must not reach the next. */
    for (int column = width; column < padded_width(width); column++) output[column] = 0;
}

INLINE uint32_t widen_f16(uint32_t half) {
    uint32_t bits = (half & 0x7fff) << 13;
    float magnitude;
    memcpy(&magnitude, &bits, sizeof bits);
    magnitude *= 0x1p112F; /* moves the exponent's bias, and normalises subnormals */
    memcpy(&bits, &magnitude, sizeof bits);
    return bits | (half & 0x8000) << 16 | ((half & 0x7c00) == 0x7c00 ? 0x7f800000 : 0);
}

INLINE bool widen_as(element_type type, const char *source, size_t count, float *restrict output) {
    uint32_t overflow = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t bits;
        if (type == ELEMENT_F32) {
            memcpy(&bits, source + i * sizeof bits, sizeof bits);
        } else {
            uint16_t half;
            memcpy(&half, source + i * sizeof half, sizeof half);
            bits = type == ELEMENT_BF16 ? (uint32_t)half << 16 : widen_f16(half);
        }
        overflow |= (bits & 0x7f800000) + 0x00800000; /* carries out only if not finite */
        memcpy(output + i, &bits, sizeof bits);
    }
    return overflow >> 31 == 0;
}

static bool widen(element_type type, const void *source, size_t count, float *output) {
    if (type == ELEMENT_BF16) return widen_as(ELEMENT_BF16, source, count, output);
    if (type == ELEMENT_F16) return widen_as(ELEMENT_F16, source, count, output);
    return widen_as(ELEMENT_F32, source, count, output);
}

void PER_TARGET(fill_rows)(kernel_table *table) {
    table->finish = finish;
    table->normalize = normalize;
    table->widen = widen;
}
