/* Follows a grammar byte by byte, as an automaton that is built while it is used.
 *
 * A frame is a place in a rule, with the frame to go on from once that rule ends. A state lists the
 * frames that wait for a byte, and remembers where each byte has led. So trying a whole vocabulary
 * costs little more than a table look-up for each byte. No state is a dead end. */
#ifndef FELSIC_TEXT_GRAMMAR_MATCHER_H
#define FELSIC_TEXT_GRAMMAR_MATCHER_H

#include "base/buffer.h"
#include "text/grammar/rules.h"

typedef uint16_t state_id;
enum { STATE_UNKNOWN, STATE_DEAD };

typedef struct {
    bool accepting;
    mark mark;       /* of a marker that the last byte completed */
    int mark_length; /* its bytes */
    int unsettled;   /* how many of the last bytes may yet prove to begin a marker */
    int plain_room;  /* any text of up to this many plain bytes may follow */
    int first_thread, thread_count;
    state_id next[256];
} match_state;

typedef struct {
    int32_t *slots; /* 0 is empty */
    size_t capacity;
} index_table;

/* A zeroed matcher may be reset or freed. */
typedef struct {
    state_id current;
    bool overflowed; /* past its limits or out of memory; its answers then mean nothing */
    bool lacks_memory;
    buffer frames, threads, states, work, entries;
    index_table frame_table, state_table;
    uint32_t visit;
    size_t effort; /* since the last token */
} matcher;

bool matcher_reset(matcher *self, const rule *start, felsic_error *error);
void matcher_free(matcher *self);
bool matcher_check(const matcher *self, felsic_error *error);

/* Valid until the next step. */
static inline const match_state *matcher_state(const matcher *self, state_id id) {
    return (const match_state *)self->states.data + id;
}

state_id matcher_explore(matcher *self, state_id from, uint8_t byte);

static inline state_id matcher_step(matcher *self, state_id from, uint8_t byte) {
    state_id known = matcher_state(self, from)->next[byte];
    return known ? known : matcher_explore(self, from, byte);
}

state_id matcher_follow(matcher *self, state_id from, const char *bytes, size_t length);

/* The one byte that must come next, or -1. */
int matcher_forced_byte(const matcher *self, state_id id);

/* For after each token. Once much has piled up, forgets all but `current`, which gets another id.
 */
void matcher_tidy(matcher *self);

#endif
