/* The Unicode normal forms: NFC, NFD, NFKC and NFKD. A zeroed normalizer changes nothing. */
#ifndef FELSIC_TEXT_NORMALIZER_H
#define FELSIC_TEXT_NORMALIZER_H

#include "base/buffer.h"
#include "text/component.h"

typedef struct {
    const char *bytes;
    size_t length;
    const char *untrusted; /* NULL, or a flag for each byte */
} flagged_text;

typedef struct {
    bool active, compatibility, compose;
} text_normalizer;

typedef struct {
    buffer bytes, untrusted;
} normalizer_scratch;

bool normalizer_load(text_normalizer *self, const json_object *root, felsic_error *error);

/* Replaces `text`, which may then point into `scratch`. What an untrusted byte had a part in is
 * untrusted. */
bool normalizer_apply(const text_normalizer *self, flagged_text *text, normalizer_scratch *scratch,
                      felsic_error *error);
void normalizer_scratch_free(normalizer_scratch *scratch);

flagged_text flagged_slice(flagged_text text, size_t start, size_t end);
bool flagged_any_untrusted(flagged_text text);

#endif
