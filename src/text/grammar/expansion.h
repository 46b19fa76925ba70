/* Follows frames through their rules until each waits for a byte. */
#ifndef FELSIC_TEXT_GRAMMAR_EXPANSION_H
#define FELSIC_TEXT_GRAMMAR_EXPANSION_H

#include "text/grammar/frames.h"

enum { MAX_EFFORT = 1 << 22 }; /* frames looked at for one token */

static inline void schedule(matcher *self, frame_id id) {
    matcher_append(self, &self->work, &id, sizeof id);
}

static inline frame_id begin(matcher *self, const rule *part, frame_id then) {
    return make_frame(self, (frame){.rule = part, .then = then});
}

/* The frame for the rest of a text or a sequence. */
static inline frame_id advanced(matcher *self, frame at) {
    return ++at.index == at.rule->count ? at.then : make_frame(self, at);
}

/* The state that the scheduled frames lead to. `marker` is the one just completed, or NULL. */
state_id settle_scheduled(matcher *self, const rule *marker);

#endif
