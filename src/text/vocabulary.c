#include "text/vocabulary.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_ID = (1 << 24) - 1 };

int32_t spelling_id(const json_object *spellings, const char *spelling) {
    const json_object *id = json_member(spellings, spelling);
    return id ? json_object_get_int(id) : NO_TOKEN;
}

bool vocabulary_set(vocabulary *self, int32_t id, text_span spelling, felsic_error *error) {
    if (!buffer_reserve(&self->bytes, spelling.length))
        return out_of_memory(error, "the vocabulary");
    size_t length = unspell(&self->rules, spelling, self->bytes.data + self->bytes.length);
    self->entries[id].present = true;
    self->entries[id].offset = (uint32_t)self->bytes.length;
    self->entries[id].length = (uint32_t)length;
    self->bytes.length += length;
    if (id >= self->size) self->size = id + 1;
    return true;
}

static bool find_id_limit(json_object *spellings, int32_t *limit, felsic_error *error) {
    *limit = 0;
    json_object_object_foreach(spellings, spelling, value) {
        int32_t id = json_object_is_type(value, json_type_int) ? json_object_get_int(value) : -1;
        if (id < 0 || id > MAX_ID)
            return failure(error, FELSIC_BAD_INPUT,
                           "model.vocab: the id of \"%s\" is not a whole number from 0 to %d",
                           spelling, MAX_ID);
        if (id >= *limit) *limit = id + 1;
    }
    return true;
}

bool vocabulary_load(vocabulary *self, json_object *spellings, size_t extra, felsic_error *error) {
    if (!json_object_is_type(spellings, json_type_object) || !json_object_object_length(spellings))
        return failure(error, FELSIC_BAD_INPUT, "model.vocab is missing or empty");
    int32_t limit;
    if (!find_id_limit(spellings, &limit, error)) return false;
    self->entries = allocate((size_t)limit + extra, sizeof *self->entries, "the vocabulary", error);
    if (!self->entries) return false;
    json_object_object_foreach(spellings, spelling, value) {
        int32_t id = json_object_get_int(value);
        if (self->entries[id].present)
            return failure(error, FELSIC_BAD_INPUT, "model.vocab: two tokens have the id %d", id);
        if (!vocabulary_set(self, id, (text_span){spelling, strlen(spelling)}, error)) return false;
    }
    return true;
}

void vocabulary_free(vocabulary *self) {
    free(self->entries);
    buffer_free(&self->bytes);
}
