/* Turning rows of f32 into words: weights once, at load, and activations before each product. */
#include "kernels/generic/codes.h"
#include "kernels/generic/rotation.h"

#ifdef Q8_SHORT_SUMS
/* A run's step is a whole number of parts of the group's. At four of the group's, 16 codes are too
 * small to reach any limit. */
enum { STEP_PARTS = 256, MOST_PARTS = 4 * STEP_PARTS };
_Static_assert(Q8_GROUP / 16 * MOST_PARTS <= INT32_MAX / INT16_MAX, "a total must fit");

/* Each 16-bit sum is widened by a multiply anyway, so each run takes the least step that keeps its
 * own sum exact. Leaves the values in steps, and returns the slab's scale. */
INLINE float divide_by_steps(vfloat *rotated, int count, input_slab *slab) {
    float step = group_step(rotated, count, 127), inverse = 1 / step;
    for (int block = 0; block < count / BLOCK; block++) {
        UNROLLED for (int i = 0; i < 2 * QUARTER; i++) {
            int run = i % QUARTER, half = i / QUARTER;
            vfloat *first = &rotated[block * BLOCK_VECTORS + half * 2 * QUARTER + run];
            vfloat a = first[0] * inverse, b = first[QUARTER] * inverse;
            float largest = vec_largest(vec_max(vec_abs(a + b), vec_max(vec_abs(a), vec_abs(b))));
            float length = sqrtf(run_squares(a, b));
            vfloat least = vec_max(vec_splat(largest * (STEP_PARTS / 127.0F)),
                                   vec_splat(length * ((float)STEP_PARTS / INPUT_RUN_LENGTH)));
            vint parts = vec_round(least + 0.501F); /* upwards, and never 0 */
            slab->run_steps[block * QUARTER + run][half] = (uint16_t)parts[0];
            vfloat factor = (float)STEP_PARTS / vec_to_float(parts);
            first[0] = a * factor;
            first[QUARTER] = b * factor;
        }
    }
    return step / STEP_PARTS;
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
        slab->run_sums[run] = (low & 0xffff) | high << 16;
        slab->offsets[run] =
            (int32_t)(((0 - low * Q8_WEIGHT_BIAS) & 0xffff) | (0 - high * Q8_WEIGHT_BIAS) << 16);
    }
}

INLINE float quantize_inputs(vfloat *rotated, int count, input_slab *slab) {
    float scale = divide_by_steps(rotated, count, slab);
    round_to_bytes((const float *)rotated, count, 1, slab->words);
    write_offsets(slab, count);
    return scale;
}
#else
INLINE float quantize_inputs(vfloat *rotated, int count, input_slab *slab) {
    float step = group_step(rotated, count, 127);
    round_to_bytes((const float *)rotated, count, 1 / step, slab->words);
    slab->offsets[0] = bias_offset(slab->words, count);
    return step;
}
#endif

/* 0, or a NaN: that or an infinity must reach the logits, and codes cannot carry it. */
INLINE float poison(const vfloat *rotated, int count) {
    vfloat sum = {0};
    for (int i = 0; i < count / LANES; i += BLOCK_VECTORS) sum += rotated[i] * 0;
    return sum[0];
}

INLINE void quantize_q16(const float *values, int count, input_slab *slab) {
    slab->scale = i16_step(values, count);
    round_to_shorts(values, count, 1 / slab->scale, slab->words);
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
        vfloat rotated[Q8_GROUP / LANES];
        rotate(row + first, count, rotated);
        float fault = poison(rotated, count);
        slabs->scale = quantize_inputs(rotated, count, slabs) + fault;
    }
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
        vfloat rotated[Q8_GROUP / LANES];
        rotate(row + first, count, rotated);
        float step = weight_step(rotated, count, 127);
        float scale = (step + poison(rotated, count)) / (float)rotation_size(count);
        uint32_t words[SLAB_WORDS] = {0};
        round_to_bytes((const float *)rotated, count, 1 / step, words);
        for (int i = 0; i < count / 4; i++) words[i] ^= Q8_WEIGHT_BIAS * 0x01010101U;
        panel = write_column(&scale, 1, panel, column);
        panel = write_column(words, count / 4, panel, column);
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
    table->matmul[WEIGHTS_Q6].prepare = prepare_q8;
    table->matmul[WEIGHTS_Q4].prepare = prepare_q8;
}
