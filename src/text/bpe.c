#include "text/bpe.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool bpe_check(const json_object *model, felsic_error *error) {
    if (!json_object_is_type(model, json_type_object))
        return failure(error, FELSIC_BAD_INPUT, "there is no model");
    const char *type = json_string_member(model, "type");
    if (type && strcmp(type, "BPE") != 0)
        return failure(error, FELSIC_UNSUPPORTED, "model: type %s is not supported", type);

    static const char *const MUST_BE_OFF[] = {"continuing_subword_prefix", "end_of_word_suffix",
                                              "dropout"};
    /* As booleans, null, 0 and "" are false too. */
    for (size_t i = 0; i < COUNT_OF(MUST_BE_OFF); i++)
        if (json_object_get_boolean(json_member(model, MUST_BE_OFF[i])))
            return failure(error, FELSIC_UNSUPPORTED, "model.%s is not supported", MUST_BE_OFF[i]);
    return true;
}

/* A merge is written as ["a", "b"] or as "a b". */
static bool merge_halves(json_object *item, text_span *left, text_span *right) {
    if (json_list_length(item) == 2) {
        *left = component_text(json_object_array_get_idx(item, 0));
        *right = component_text(json_object_array_get_idx(item, 1));
        return left->bytes && right->bytes;
    }
    text_span line = component_text(item);
    const char *space = line.bytes ? strchr(line.bytes, ' ') : NULL;
    if (!space || strchr(space + 1, ' ')) return false;
    *left = (text_span){line.bytes, (size_t)(space - line.bytes)};
    *right = (text_span){space + 1, line.length - left->length - 1};
    return true;
}

static bool add_merge(bpe_model *self, const json_object *spellings, json_object *item,
                      size_t index, buffer *joined, felsic_error *error) {
    const char *line = component_text(item).bytes;
    if (line && strncmp(line, "#version", strlen("#version")) == 0) return true;
    text_span left, right;
    if (!merge_halves(item, &left, &right))
        return failure(error, FELSIC_BAD_INPUT, "model.merges[%zu] is not a pair of tokens", index);

    joined->length = 0;
    if (!buffer_reserve(joined, left.length + right.length)) return out_of_memory(error, "merges");
    bpe_merge merge = {.rank = (uint32_t)index + 1, .right = spelling_id(spellings, right.bytes)};
    buffer_append(joined, left.bytes, left.length);
    merge.left = spelling_id(spellings, joined->data);
    buffer_append(joined, right.bytes, right.length);
    merge.result = spelling_id(spellings, joined->data);
    if (merge.left == NO_TOKEN || merge.right == NO_TOKEN || merge.result == NO_TOKEN)
        return failure(error, FELSIC_BAD_INPUT,
                       "model.merges[%zu]: \"%s\" or a half of it is not in the vocabulary", index,
                       joined->data);
    *merge_slot(self, merge.left, merge.right) = merge;
    if (self->alphabet && left.length && right.length) {
        size_t bit = seam_bit(character_last(left.bytes, left.length),
                              character_first(right.bytes, right.length));
        self->alphabet->seams[bit / 8] |= 1 << bit % 8;
    }
    return true;
}

static bool load_merges(bpe_model *self, const json_object *spellings, const json_object *list,
                        buffer *scratch, felsic_error *error) {
    if (!list) return failure(error, FELSIC_BAD_INPUT, "model.merges is missing or not a list");
    size_t count = json_list_length(list), slots = 1;
    while (slots < 2 * count) slots *= 2;
    self->slot_mask = slots - 1;
    self->merges = allocate(slots, sizeof *self->merges, "merges", error);
    if (!self->merges) return false;
    for (size_t i = 0; i < count; i++)
        if (!add_merge(self, spellings, json_object_array_get_idx(list, i), i, scratch, error))
            return false;
    return true;
}

static bool load_bytes(bpe_model *self, const json_object *spellings, bool fallback,
                       buffer *scratch, felsic_error *error) {
    if (fallback)
        return failure(error, FELSIC_UNSUPPORTED,
                       "model.byte_fallback with ByteLevel is not supported");
    for (int i = 0; i < 256; i++) {
        char byte = (char)i;
        if (!spell_bytes((text_span){&byte, 1}, scratch)) return out_of_memory(error, "merges");
        self->byte_ids[i] = spelling_id(spellings, scratch->data);
    }
    return true;
}

static bool load_alphabet(bpe_model *self, json_object *spellings, bool fallback,
                          felsic_error *error) {
    self->alphabet = allocate(1, sizeof *self->alphabet, "the vocabulary", error);
    if (!self->alphabet) return false;
    json_object_object_foreach(spellings, spelling, id) {
        size_t length = strlen(spelling);
        character first = character_first(spelling, length);
        if (length && first.length == length)
            self->alphabet->ids[first.code] = json_object_get_int(id) + 1;
    }
    for (int i = 0; i < 256; i++) {
        char name[8];
        snprintf(name, sizeof name, "<0x%02X>", i);
        self->byte_ids[i] = fallback ? spelling_id(spellings, name) : NO_TOKEN;
    }
    return true;
}

static bool load_unknown(bpe_model *self, const json_object *spellings, const char *unknown,
                         felsic_error *error) {
    self->unknown = unknown ? spelling_id(spellings, unknown) : NO_TOKEN;
    for (int i = 0; i < 256 && unknown && self->unknown == NO_TOKEN; i++)
        if (self->byte_ids[i] == NO_TOKEN)
            return failure(error, FELSIC_BAD_INPUT,
                           "model.unk_token \"%s\" is not in the vocabulary", unknown);
    return true;
}

bool bpe_load(bpe_model *self, const json_object *model, const vocabulary *tokens,
              felsic_error *error) {
    json_object *spellings = json_member(model, "vocab");
    const json_object *merges = json_typed_member(model, "merges", json_type_array);
    bool ignore_merges = false, fallback = false;
    buffer scratch = {0};
    bool loaded = component_flag(model, "ignore_merges", &ignore_merges, error) &&
                  component_flag(model, "fuse_unk", &self->fuse_unknown, error) &&
                  component_flag(model, "byte_fallback", &fallback, error) &&
                  (tokens->rules.byte_level ? load_bytes(self, spellings, fallback, &scratch, error)
                                            : load_alphabet(self, spellings, fallback, error)) &&
                  load_unknown(self, spellings, json_string_member(model, "unk_token"), error) &&
                  load_merges(self, spellings, merges, &scratch, error);
    buffer_free(&scratch);
    self->tokens = tokens;
    self->whole_words = ignore_merges ? json_object_get(spellings) : NULL;
    return loaded;
}

void bpe_free(bpe_model *self) {
    json_object_put(self->whole_words);
    free(self->merges);
    free(self->alphabet);
}

bool bpe_skips(const bpe_model *self, const char *bytes, character letter) {
    return self->unknown == NO_TOKEN && !has_bytes(self, bytes, letter.length) &&
           !(self->alphabet && (letter.code == ' ' || character_id(self, letter) != NO_TOKEN));
}
