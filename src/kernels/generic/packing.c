/* Turning rows of f32 into words: weights once, at load, and activations before each product. */
#include "kernels/generic/codes.h"
#include "kernels/generic/rotation.h"

#ifdef Q8_SHORT_SUMS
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
#else
INLINE void write_offsets(input_slab *slab, int count) {
    slab->offsets[0] = bias_offset(slab->words, count);
}
#endif

INLINE void quantize_q8(const float *values, int count, bool weights, input_slab *slab) {
    vfloat rotated[Q8_GROUP / LANES];
    rotate(values, count, rotated);
    float step = group_step(rotated, count, weights, 127);
    round_to_bytes((const float *)rotated, count, 1 / step, slab->words);

    vfloat poison = {0}; /* a NaN or an infinity must reach the logits, and codes cannot carry it */
    for (int i = 0; i < count / LANES; i += BLOCK_VECTORS) poison += rotated[i] * 0;
    slab->scale = step + poison[0];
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
        quantize_q8(row + first, count, false, slabs);
        write_offsets(slabs, count);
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
    table->matmul[WEIGHTS_Q6].prepare = prepare_q8;
    table->matmul[WEIGHTS_Q4].prepare = prepare_q8;
}
