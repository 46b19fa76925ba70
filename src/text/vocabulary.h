/* The bytes of each id. */
#ifndef FELSIC_TEXT_VOCABULARY_H
#define FELSIC_TEXT_VOCABULARY_H

#include "text/spelling.h"

enum { NO_TOKEN = -1 };

typedef struct {
    uint32_t offset, length; /* in the vocabulary's bytes */
    bool present, special;
    bool control; /* untrusted text must not produce it */
} vocabulary_entry;

typedef struct {
    spelling_rules rules; /* set before loading */
    vocabulary_entry *entries;
    int32_t size;
    buffer bytes;
} vocabulary;

/* `spellings` is model.vocab. Leaves room for `extra` more ids. */
bool vocabulary_load(vocabulary *self, json_object *spellings, size_t extra, felsic_error *error);
/* The id must be one that there is room for. */
bool vocabulary_set(vocabulary *self, int32_t id, text_span spelling, felsic_error *error);
void vocabulary_free(vocabulary *self);

/* The id of a spelling in a model.vocab that has been loaded, or NO_TOKEN. */
int32_t spelling_id(const json_object *spellings, const char *spelling);

#endif
