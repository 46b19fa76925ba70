/* Writing one position's key and value into a page. */
#include "kernels/generic/kv_codes.h"

static void store_f32(const float *key, const float *value, int head_size, char *head, int slot) {
    kv_layout layout = kv_layout_of(KV_F32, head_size);
    size_t bytes = layout.padded_size * sizeof(float);
    write_column(key, layout.key_words, head, slot);
    memcpy(head + layout.values + slot * bytes, value, bytes);
}

static void set_value_scale(kv_scales *scales, int slot, float inverse) {
    scales->value_inverse[slot] = inverse;
    scales->value_log2[slot] = -log2f(inverse);
}

static void store_i16(const float *key, const float *value, int head_size, char *head, int slot) {
    kv_layout layout = kv_layout_of(KV_I16, head_size);
    kv_scales *scales = (kv_scales *)(head + layout.scales);
    int16_t codes[MAX_HEAD_SIZE];
    scales->key[slot] = quantize_by_length(key, layout.padded_size, codes);
    write_column(codes, layout.key_words, head, slot);

    float inverse = inverse_step(value, layout.padded_size, VALUE_LIMIT);
    set_value_scale(scales, slot, inverse);
    /* Slots s and s + KV_PAGE / 2 share words. */
    char *words = head + layout.values + (size_t)(slot % (KV_PAGE / 2)) * layout.padded_size * 4;
    for (int i = 0; i < layout.padded_size; i += LANES, words += sizeof(vfloat)) {
        vint code = vec_round(vec_load(value + i) * inverse), old = (vint)vec_load(words);
        vec_store(words, slot < KV_PAGE / 2 ? vec_pair(code, old >> 16) : vec_pair(old, code));
    }
}

static void store_i8(const float *key, const float *value, int head_size, char *head, int slot) {
    kv_layout layout = kv_layout_of(KV_I8, head_size);
    kv_scales *scales = (kv_scales *)(head + layout.scales);
    vfloat rotated[MAX_HEAD_SIZE / LANES];
    rotate(key, head_size, rotated);
    float key_inverse = inverse_step((const float *)rotated, head_size, INT8_MAX);
    float value_inverse = inverse_step(value, head_size, INT8_MAX);
    scales->key[slot] = 1 / (key_inverse * (float)rotation_size(head_size));
    set_value_scale(scales, slot, value_inverse);

    uint32_t codes[MAX_HEAD_SIZE / 4] = {0};
    round_to_bytes((const float *)rotated, head_size, key_inverse, codes);
    uint32_t bias = stays_in_bytes(head_size) ? Q8_WEIGHT_BIAS * 0x01010101U : 0;
    for (int i = 0; i < layout.key_words; i++) codes[i] ^= bias;
    write_column(codes, layout.key_words, head, slot);

    int shift = slot / layout.value_words * 8;
    char *words = head + layout.values + (size_t)(slot % layout.value_words) * head_size * 4;
    for (int i = 0; i < head_size; i += LANES, words += sizeof(vfloat)) {
        vbits code = (vbits)vec_round(vec_load(value + i) * value_inverse) & 255;
        vec_store(words, (vfloat)(((vbits)vec_load(words) & ~(255U << shift)) | code << shift));
    }
}

void PER_TARGET(fill_kv_store)(kernel_table *table) {
    table->attention[KV_F32].store = store_f32;
    table->attention[KV_I16].store = store_i16;
    table->attention[KV_I8].store = store_i8;
}
