/* Reading the tags and fences in a model's answer. */
#ifndef FELSIC_API_BATCH_MARKUP_H
#define FELSIC_API_BATCH_MARKUP_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    const char *start, *end;
} passage;

typedef struct {
    passage before; /* the text up to the tag */
    passage whole;
    char name[32]; /* in lower case */
    bool closes;
} markup_tag;

/* Takes the next tag off the front of `rest`. At the end it gives the last text with no name, and
 * then false. */
bool markup_next(passage *rest, markup_tag *tag);
/* `names` has a space before and after each. One that ends in _ is followed by a number. */
bool tag_is(const markup_tag *tag, const char *names);

passage passage_of(const char *text);
passage passage_trimmed(passage text);
/* NULL if it is not there. */
const char *passage_find(passage text, const char *part);
/* Takes a line off the front of `rest`, and trims it. */
passage passage_next_line(passage *rest);
/* What lies between the first fence's line and the last fence, or all of it if it has none. */
passage passage_unfenced(passage text);

static inline size_t passage_length(passage text) {
    return (size_t)(text.end - text.start);
}

#endif
