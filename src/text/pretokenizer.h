/* Cuts text into the words that BPE merges within: Split and Digits steps, then perhaps ByteLevel
 * or Metaspace. */
#ifndef FELSIC_TEXT_PRETOKENIZER_H
#define FELSIC_TEXT_PRETOKENIZER_H

#include "text/pattern.h"

enum { PRETOKENIZER_MAX_STEPS = 16 };

typedef enum {
    SPLIT_REMOVED,
    SPLIT_ISOLATED,
    SPLIT_MERGED_WITH_PREVIOUS,
    SPLIT_MERGED_WITH_NEXT,
    SPLIT_CONTIGUOUS,
} split_behavior;

typedef struct {
    split_pattern pattern; /* without code, the step does not split */
    split_behavior behavior;
    bool invert;
    space_marker space; /* what the step writes for a space; empty if it does not rewrite text */
    prepend_scheme prepend;
} split_step;

typedef struct {
    split_step steps[PRETOKENIZER_MAX_STEPS];
    int step_count;
    bool byte_level; /* the last step is ByteLevel */
} pretokenizer;

bool pretokenizer_load(pretokenizer *self, const json_object *root, felsic_error *error);
void pretokenizer_free(pretokenizer *self);

/* One thread's working state. Zero all but the first two fields. */
typedef struct {
    bool (*take_word)(void *user, text_span word, felsic_error *error);
    void *user;
    pattern_search searches[PRETOKENIZER_MAX_STEPS];
    const char *beginning; /* of the whole text, or NULL if this stretch comes later */
    buffer rewritten;
} word_splitter;

/* Hands over each word of valid UTF-8 text, in order. No word is empty. `first` tells that no added
 * token came before. */
bool pretokenizer_split(const pretokenizer *self, text_span text, bool first,
                        word_splitter *splitter, felsic_error *error);
void word_splitter_free(word_splitter *splitter);

#endif
