/* A matcher's store of frames and states. Each is kept once, so equal ones have the same id. */
#ifndef FELSIC_TEXT_GRAMMAR_FRAMES_H
#define FELSIC_TEXT_GRAMMAR_FRAMES_H

#include "text/grammar/matcher.h"

typedef int32_t frame_id;
enum { FRAME_END }; /* follows the start rule */

/* With no rule, it is a fork: it goes on from both `then` and the frame `index`. */
typedef struct {
    const rule *rule;
    uint64_t seen; /* the bits of optional members */
    int index;     /* the next byte, part or ordered member */
    int count;     /* repeats or members so far, as far as that matters */
    frame_id then;
    uint32_t visit;
} frame;

#define ITEMS(type, list) ((type *)(list).data)
#define LENGTH(type, list) ((int)((list).length / sizeof(type)))

/* These three set `overflowed` when they fail. */
bool matcher_append(matcher *self, buffer *list, const void *item, size_t size);
frame_id make_frame(matcher *self, frame contents);
/* Its threads are the last in `threads`. */
state_id make_state(matcher *self, match_state state);
void forget_states(matcher *self);

static inline const frame_id *threads_of(const matcher *self, const match_state *state) {
    return ITEMS(frame_id, self->threads) + state->first_thread;
}

#endif
