/* Steps that rewrite text: the Unicode normal forms, Prepend, and Replace of a string. A zeroed
 * normalizer changes nothing. */
#ifndef FELSIC_TEXT_NORMALIZER_H
#define FELSIC_TEXT_NORMALIZER_H

#include "base/buffer.h"
#include "text/component.h"

typedef struct {
    const char *bytes;
    size_t length;
    const char *untrusted; /* NULL, or a flag for each byte */
} flagged_text;

enum { NORMALIZER_MAX_STEPS = 8 };

typedef struct {
    enum { NORMALIZE_FORM, NORMALIZE_PREPEND, NORMALIZE_REPLACE } kind;
    bool compatibility, compose; /* of a form */
    buffer pattern, content;
} normalizer_step;

typedef struct {
    normalizer_step steps[NORMALIZER_MAX_STEPS];
    int step_count;
} text_normalizer;

typedef struct {
    buffer bytes, untrusted;
} flagged_buffer;

typedef struct {
    flagged_buffer sides[2]; /* each step reads one and writes the other */
} normalizer_scratch;

bool normalizer_load(text_normalizer *self, const json_object *root, felsic_error *error);
void normalizer_free(text_normalizer *self);

/* Replaces `text`, which may then point into `scratch`. What an untrusted byte had a part in is
 * untrusted. */
bool normalizer_apply(const text_normalizer *self, flagged_text *text, normalizer_scratch *scratch,
                      felsic_error *error);
void normalizer_scratch_free(normalizer_scratch *scratch);

flagged_text flagged_slice(flagged_text text, size_t start, size_t end);
bool flagged_any_untrusted(flagged_text text);

#endif
