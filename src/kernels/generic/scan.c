/* Mamba-2: the convolution, the time steps, the recurrence and the gated norm.
 *
 * Lanes are channels, so nothing is summed across them, and a row takes the same operations in the
 * same order wherever it lies in a run. */
#include "kernels/generic/vector.h"

enum {
    VECTORS = SCAN_CHANNELS / LANES,
    DEPTH = 4,      /* rows of the state that stay in registers, TILE_VECTORS wide */
    CHUNK_ROWS = 32 /* whose operands stay in the first cache */
};

/* Neither touches memory past `count` values. */
INLINE vfloat load_some(const float *source, int count) {
    if (count >= LANES) return vec_load(source);
    vfloat v = {0};
    for (int i = 0; i < count; i++) v[i] = source[i];
    return v;
}

INLINE void store_some(float *destination, vfloat v, int count) {
    if (count >= LANES)
        vec_store(destination, v);
    else
        for (int i = 0; i < count; i++) destination[i] = v[i];
}

static void convolve(const causal_filter *filter, const float *const *rows, float *output) {
    size_t stride = padded_width(filter->channels);
    const float *weights = filter->weights, *bias = filter->bias;
    for (int i = 0, taps = filter->taps, channels = filter->channels; i < channels; i += LANES) {
        vfloat sum = bias ? vec_load(bias + i) : (vfloat){0};
        for (int tap = 0; tap < taps; tap++)
            sum = vec_fma(load_some(rows[tap] + i, channels - i),
                          vec_load(weights + tap * stride + i), sum);
        vec_store(output + i, sum);
    }
}

/* max(x, 0) + log(1 + e), where e = exp(-|x|). That logarithm is 2 atanh(e / (2 + e)). */
INLINE vfloat softplus(vfloat x) {
    vfloat e = vec_exp2(vec_abs(x) * -LOG2_E, true), s = e / (2 + e), series = {0};
    UNROLLED for (int power = 15; power > 0; power -= 2) {
        series = vec_fma(series, s * s, vec_splat(2 / (float)power));
    }
    return vec_fma(series, s, vec_max((vfloat){0}, x));
}

static void time_steps(const step_weights *weights, const float *row, float *steps, float *decays) {
    for (int i = 0; i < weights->heads; i += LANES) {
        vfloat step =
            softplus(load_some(row + i, weights->heads - i) + vec_load(weights->bias + i));
        step = -vec_max(vec_splat(-weights->most), -vec_max(vec_splat(weights->least), step));
        vec_store(steps + i, step);
        vec_store(decays + i, vec_exp2(step * vec_load(weights->rates + i) * LOG2_E, true));
    }
}

typedef struct {
    vfloat inputs[VECTORS], decays[VECTORS], sums[VECTORS];
} row_operands;

/* Each lane takes its own head's value. */
INLINE void spread_heads(const scan_run *run, const float *values, vfloat *lanes) {
    UNROLLED for (int v = 0; v < VECTORS; v++) lanes[v] = vec_splat(*values);
    for (int start = run->head_size - run->head_offset; start < run->channels;
         start += run->head_size) {
        vfloat next = vec_splat(*++values);
        UNROLLED for (int v = 0; v < VECTORS; v++) {
            lanes[v] = vec_select(vec_lane_numbers() + v * LANES >= start, next, lanes[v]);
        }
    }
}

INLINE void gather_row(const scan_run *run, size_t at, const vfloat *skips, row_operands *row) {
    spread_heads(run, run->steps + at, row->inputs);
    spread_heads(run, run->decays + at, row->decays);
    UNROLLED for (int v = 0; v < VECTORS; v++) {
        vfloat x = load_some(run->values + at + (size_t)v * LANES, run->channels - v * LANES);
        row->inputs[v] *= x;
        row->sums[v] = skips[v] * x;
    }
}

/* Takes a tile of the state, `depth` rows from `n` and TILE_VECTORS from `first`, through a chunk.
 */
INLINE void advance_tile(const scan_run *run, size_t at, int rows, row_operands *chunk, int n,
                         int depth, int first, bool keeps) {
    float *stored = run->state + (size_t)n * SCAN_CHANNELS + (size_t)first * LANES;
    const float *b = run->b + at + n, *c = run->c + at + n;
    size_t stride = run->stride;
    vfloat state[DEPTH][TILE_VECTORS];
    UNROLLED for (size_t d = 0; d < (size_t)depth; d++) {
        UNROLLED for (size_t v = 0; v < TILE_VECTORS; v++) {
            state[d][v] = vec_load(stored + d * SCAN_CHANNELS + v * LANES);
        }
    }
    for (row_operands *row = chunk; row < chunk + rows; row++, b += stride, c += stride) {
        vfloat sums[TILE_VECTORS];
        UNROLLED for (int v = 0; v < TILE_VECTORS; v++) sums[v] = row->sums[first + v];
        UNROLLED for (int d = 0; d < depth; d++) {
            UNROLLED for (int v = 0; v < TILE_VECTORS; v++) {
                state[d][v] = vec_fma(row->inputs[first + v], vec_splat(b[d]),
                                      state[d][v] * row->decays[first + v]);
                sums[v] = vec_fma(state[d][v], vec_splat(c[d]), sums[v]);
            }
        }
        UNROLLED for (int v = 0; v < TILE_VECTORS; v++) row->sums[first + v] = sums[v];
    }
    if (!keeps) return;
    UNROLLED for (size_t d = 0; d < (size_t)depth; d++) {
        UNROLLED for (size_t v = 0; v < TILE_VECTORS; v++) {
            vec_store(stored + d * SCAN_CHANNELS + v * LANES, state[d][v]);
        }
    }
}

/* The rows are too far apart for the hardware to fetch ahead. */
INLINE void fetch_row(const scan_run *run, int row) {
    if (row >= run->rows) return;
    size_t at = row * run->stride;
    for (size_t i = 0; i < SCAN_CHANNELS; i += CACHE_LINE / sizeof(float))
        __builtin_prefetch(run->values + at + i, 1);
    __builtin_prefetch(run->steps + at);
    __builtin_prefetch(run->decays + at);
}

static void scan(const scan_run *run) {
    _Static_assert(VECTORS % TILE_VECTORS == 0 && (int)SCAN_TRIAL_ROWS <= (int)CHUNK_ROWS, "");
    row_operands chunk[CHUNK_ROWS];
    vfloat skips[VECTORS];
    spread_heads(run, run->skips, skips);
    for (int top = 0; top < run->rows; top += CHUNK_ROWS) {
        int rows = min_int(CHUNK_ROWS, run->rows - top), n = 0;
        size_t at = top * run->stride;
        for (int row = 0; row < rows; row++)
            gather_row(run, at + row * run->stride, skips, &chunk[row]);
        for (; n + DEPTH <= run->state_size; n += DEPTH) {
            fetch_row(run, top + rows + n / DEPTH);
            for (int first = 0; first < VECTORS; first += TILE_VECTORS)
                advance_tile(run, at, rows, chunk, n, DEPTH, first, !run->trial);
        }
        for (; n < run->state_size; n++)
            for (int first = 0; first < VECTORS; first += TILE_VECTORS)
                advance_tile(run, at, rows, chunk, n, 1, first, !run->trial);
        for (int row = 0; row < rows; row++, at += run->stride) {
            UNROLLED for (int v = 0; v < VECTORS; v++) {
                store_some(run->values + at + (size_t)v * LANES, chunk[row].sums[v],
                           run->channels - v * LANES);
            }
        }
    }
}

static void gated_norm(const norm_weights *norm, const float *values, const float *gates, int width,
                       float *output) {
    vfloat squares = {0};
    for (int i = 0; i < width; i += LANES) {
        vfloat v = load_some(values + i, width - i) * load_some(gates + i, width - i);
        squares = vec_fma(v, v, squares);
        store_some(output + i, v, width - i);
    }
    float variance = vec_sum(squares) / (float)width;
    float inverse = isinf(variance) ? NAN : 1 / sqrtf(variance + norm->epsilon);
    for (int i = 0; i < width; i += LANES) {
        vfloat v = load_some(output + i, width - i) * inverse;
        store_some(output + i, v * load_some(norm->weight + i, width - i), width - i);
    }
}

void PER_TARGET(fill_scan)(kernel_table *table) {
    table->mamba = (mamba_kernels){convolve, time_steps, scan, gated_norm};
}
