/* Turning rows of f32 into words: weights once, at load, and activations before each product. */
#include <float.h>

#include "kernels/generic/vector.h"

enum { BLOCK_VECTORS = BLOCK / LANES, QUARTER = BLOCK_VECTORS / 4 };

/* Fixed, arbitrary signs, so that a row with a large mean does not land on one coefficient. */
static const uint16_t SIGN_FLIPS[Q8_GROUP / 16] = {
    0x243f, 0x6a88, 0x85a3, 0x08d3, 0x1319, 0x8a2e, 0x0370, 0x7344,
    0xa409, 0x3822, 0x299f, 0x31d0, 0x082e, 0xfa98, 0xec4e, 0x6c89,
};

INLINE vfloat flip_signs(vfloat v, int first) {
    vbits flips = (uint32_t)(SIGN_FLIPS[first / 16] >> (first % 16)) + (vbits){0};
    return (vfloat)((vbits)v ^ (flips >> (vbits)vec_lane_numbers() << 31));
}

INLINE void butterflies(vfloat *v, int count, int distance) {
    for (int start = 0; start < count; start += 2 * distance) {
        for (int i = start; i < start + distance; i++) {
            vfloat a = v[i], b = v[i + distance];
            v[i] = a + b;
            v[i + distance] = a - b;
        }
    }
}

/* The Hadamard transform's size: the largest power of two that divides a group. */
static int rotation_size(int count) {
    return count & -count;
}

/* Spreads outliers over a group. Done to both operands it multiplies their product by
 * rotation_size and changes nothing else. The sums are the same bits at any vector width. */
INLINE void rotate(const float *values, int count, vfloat *rotated) {
    for (int first = 0; first < count; first += BLOCK) {
        vfloat block[BLOCK_VECTORS];
        UNROLLED for (int i = 0; i < BLOCK_VECTORS; i++) {
            int at = first + i * LANES;
            vfloat v = flip_signs(vec_load(values + at), at);
            UNROLLED for (int step = 0; step < __builtin_ctz(LANES); step++) {
                vfloat signs = vec_to_float(1 - 2 * (vec_lane_numbers() >> step & 1));
                v = vec_fma(v, signs, vec_swap(v, 1 << step));
            }
            block[i] = v;
        }
        UNROLLED for (int step = 0; step < __builtin_ctz(BLOCK_VECTORS); step++) {
            butterflies(block, BLOCK_VECTORS, 1 << step);
        }
        memcpy(rotated + first / LANES, block, sizeof block);
    }
    for (int size = BLOCK; size < rotation_size(count); size *= 2)
        butterflies(rotated, count / LANES, size / LANES);
}

#ifdef Q8_SHORT_SUMS
/* A 16-bit sum covers vectors i and i + QUARTER of half a block. Two things keep it exact:
 * - an input pair adds up to at most 128, so times weights of up to 255 it cannot saturate;
 * - the two runs' lengths multiply to less than 2^15, so by Cauchy and Schwarz their sum fits.
 * Rounding 16 codes adds at most 2 to a length. */
_Static_assert(LANES == Q8_RUN, "a vector is half of a run's values");
enum { WEIGHT_RUN_LENGTH = 212, INPUT_RUN_LENGTH = 151 };
_Static_assert((WEIGHT_RUN_LENGTH + 2) * (INPUT_RUN_LENGTH + 2) <= INT16_MAX, "a run must fit");

INLINE float limit_step(const vfloat *rotated, int count, bool weights, float step) {
    float inverse = 1 / step; /* keeps the squares in range */
    vfloat pairs = {0};
    float squares = 0;
    for (int half = 0; half < count / LANES; half += 2 * QUARTER) {
        UNROLLED for (int i = 0; i < QUARTER; i++) {
            vfloat a = rotated[half + i] * inverse, b = rotated[half + i + QUARTER] * inverse;
            float run = vec_sum(vec_fma(a, a, b * b));
            squares = run > squares ? run : squares;
            pairs = vec_max(pairs, vec_abs(a + b));
        }
    }
    float excess = sqrtf(squares) / (float)(weights ? WEIGHT_RUN_LENGTH : INPUT_RUN_LENGTH);
    if (!weights) excess = fmaxf(excess, vec_largest(pairs) / 127);
    return step * fmaxf(excess, 1);
}

INLINE void write_offsets(input_slab *slab, int count) {
    for (int run = 0; run < count / 4 / Q8_RUN; run++) {
        vint codes = (vint)vec_load(slab->words + (size_t)run * Q8_RUN);
        vint offsets = vec_dot_q8((vint){0}, (vint){0} + 0x01010101, codes);
        uint32_t low = 0, high = 0;
        UNROLLED for (int lane = 0; lane < LANES; lane++) {
            low += (uint32_t)offsets[lane];
            high += (uint32_t)offsets[lane] >> 16;
        }
        slab->offsets[run] =
            (int32_t)(((0 - low * Q8_WEIGHT_BIAS) & 0xffff) | (0 - high * Q8_WEIGHT_BIAS) << 16);
    }
}
#else
#define limit_step(rotated, count, weights, step) ((void)(weights), step)

INLINE void write_offsets(input_slab *slab, int count) {
    vint sums = {0};
    for (int i = 0; i < count / 4; i += LANES)
        sums = vec_dot_q8(sums, (vint){0} + 0x01010101, (vint)vec_load(slab->words + i));
    slab->offsets[0] = -Q8_WEIGHT_BIAS * (int32_t)vec_sum(vec_to_float(sums));
}
#endif

INLINE void quantize_q8(const float *values, int count, bool weights, input_slab *slab) {
    vfloat rotated[Q8_GROUP / LANES];
    rotate(values, count, rotated);

    vfloat largest = vec_splat(FLT_MIN * 128);
    for (int i = 0; i < count / LANES; i += 2)
        largest = vec_max(largest, vec_max(vec_abs(rotated[i]), vec_abs(rotated[i + 1])));
    float step = limit_step(rotated, count, weights, vec_largest(largest) / 127),
          inverse = 1 / step;

    vfloat poison = {0}; /* a NaN or an infinity must reach the logits, and codes cannot carry it */
    for (int block = 0; block < count / BLOCK; block++) {
        poison += rotated[(size_t)block * BLOCK_VECTORS] * 0;
        UNROLLED for (int i = 0; i < QUARTER; i++) {
            vbits word = {0};
            UNROLLED for (int byte = 0; byte < 4; byte++) {
                vint code = vec_round(rotated[(block * 4 + byte) * QUARTER + i] * inverse);
                word |= ((vbits)code & 255) << (8 * byte);
            }
            vec_store(slab->words + (size_t)(block * QUARTER + i) * LANES, (vfloat)word);
        }
    }
    slab->scale = step + poison[0];
}

INLINE void quantize_q16(const float *values, int count, input_slab *slab) {
    slab->scale = i16_step(values, count);
    float inverse = 1 / slab->scale;
    for (int first = 0; first < count; first += BLOCK) {
        UNROLLED for (int i = 0; i < BLOCK / 2; i += LANES) {
            vint low = vec_round(vec_load(values + first + i) * inverse);
            vint high = vec_round(vec_load(values + first + BLOCK / 2 + i) * inverse);
            vec_store(slab->words + first / 2 + i, vec_pair(low, high));
        }
    }
}

INLINE vbits round_to_bf16(vfloat v) {
    vbits bits = (vbits)v;
    return (bits + 0x7fff + (bits >> 16 & 1)) & 0xffff0000;
}

INLINE void convert_bf16(const float *block, input_slab *slab) {
    for (int i = 0; i < BLOCK / 2; i += LANES) {
        vbits low = round_to_bf16(vec_load(block + i));
        vbits high = round_to_bf16(vec_load(block + BLOCK / 2 + i));
        vec_store(slab->words + i, (vfloat)(low >> 16 | high));
    }
}

static void prepare_f32(const float *row, int inputs, input_slab *slabs, int rows) {
    for (int first = 0; first < inputs; first += BLOCK, slabs += rows)
        memcpy(slabs->words, row + first, sizeof(float[BLOCK]));
}

#ifdef TARGET_HAS_BF16
static void prepare_bf16(const float *row, int inputs, input_slab *slabs, int rows) {
    for (int first = 0; first < inputs; first += BLOCK, slabs += rows)
        convert_bf16(row + first, slabs);
}
#else
#define prepare_bf16 prepare_f32
#endif

static void prepare_q16(const float *row, int inputs, input_slab *slabs, int rows) {
    int width = padded_width(inputs);
    for (int first = 0; first < width; first += Q16_GROUP, slabs += rows)
        quantize_q16(row + first, min_int(Q16_GROUP, width - first), slabs);
}

static void prepare_q8(const float *row, int inputs, input_slab *slabs, int rows) {
    int width = padded_width(inputs);
    for (int first = 0; first < width; first += Q8_GROUP, slabs += rows) {
        int count = min_int(Q8_GROUP, width - first);
        quantize_q8(row + first, count, false, slabs);
        write_offsets(slabs, count);
    }
}

/* Returns the end of the slab. */
INLINE char *write_column(const void *words, int count, char *slab, int column) {
    for (int i = 0; i < count; i++, slab += PANEL_ROW_BYTES)
        memcpy(slab + column * sizeof(uint32_t), (const uint32_t *)words + i, sizeof(uint32_t));
    return slab;
}

static void pack_f32(const float *row, int inputs, char *panel, int column) {
    write_column(row, padded_width(inputs), panel, column);
}

static void pack_bf16(const float *row, int inputs, char *panel, int column) {
    for (int first = 0; first < inputs; first += BLOCK) {
        input_slab slab;
        convert_bf16(row + first, &slab);
        panel = write_column(slab.words, BLOCK / 2, panel, column);
    }
}

static void pack_q16(const float *row, int inputs, char *panel, int column) {
    int width = padded_width(inputs);
    for (int first = 0; first < width; first += Q16_GROUP) {
        int count = min_int(Q16_GROUP, width - first);
        input_slab slab;
        quantize_q16(row + first, count, &slab);
        panel = write_column(&slab.scale, 1, panel, column);
        panel = write_column(slab.words, count / 2, panel, column);
    }
}

static void pack_q8(const float *row, int inputs, char *panel, int column) {
    int width = padded_width(inputs);
    for (int first = 0; first < width; first += Q8_GROUP) {
        int count = min_int(Q8_GROUP, width - first);
        input_slab slab = {0};
        quantize_q8(row + first, count, true, &slab);
        slab.scale /= (float)rotation_size(count);
        for (int i = 0; i < count / 4; i++) slab.words[i] ^= Q8_WEIGHT_BIAS * 0x01010101U;
        panel = write_column(&slab.scale, 1, panel, column);
        panel = write_column(slab.words, count / 4, panel, column);
    }
}

void PER_TARGET(fill_packing)(kernel_table *table) {
    table->matmul[WEIGHTS_F32].pack = pack_f32;
    table->matmul[WEIGHTS_F32].prepare = prepare_f32;
    table->matmul[WEIGHTS_BF16].pack = pack_bf16;
    table->matmul[WEIGHTS_BF16].prepare = prepare_bf16;
    table->matmul[WEIGHTS_Q16].pack = pack_q16;
    table->matmul[WEIGHTS_Q16].prepare = prepare_q16;
    table->matmul[WEIGHTS_Q8].pack = pack_q8;
    table->matmul[WEIGHTS_Q8].prepare = prepare_q8;
}
