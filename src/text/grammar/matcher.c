#include "text/grammar/matcher.h"

#include <stdlib.h>

#include "text/grammar/expansion.h"

static frame thread_at(const matcher *self, state_id id, int index) {
    return ITEMS(frame, self->frames)[threads_of(self, matcher_state(self, id))[index]];
}

/* What the ways into some threads make of one byte. */
typedef struct {
    uint8_t byte;
    byte_set awaited;
    byte_set differing; /* the bytes that some way treats otherwise */
    size_t ways;
} sifting;

/* Whether the byte can come at `index` in a rule that waits. */
static bool sift(const rule *at, int index, sifting *found) {
    while (at->kind == RULE_SEQUENCE) at = at->parts[0];
    bool takes = false;
    if (at->kind == RULE_CHOICE) {
        for (int i = 0; i < at->count; i++) takes |= sift(at->parts[i], 0, found);
        return takes;
    }
    byte_set taken = at->kind == RULE_BYTE ? at->bytes : (byte_set){0};
    if (at->kind == RULE_TEXT) byte_set_add(&taken, at->text[index]);
    takes = byte_set_has(&taken, found->byte);
    for (int k = 0; k < 4; k++) {
        found->awaited.words[k] |= taken.words[k];
        found->differing.words[k] |= takes ? ~taken.words[k] : taken.words[k];
    }
    found->ways++;
    return takes;
}

static bool opens_with(const rule *at, uint8_t byte) {
    while (at->kind == RULE_SEQUENCE) at = at->parts[0];
    if (at->kind == RULE_BYTE) return byte_set_has(&at->bytes, byte);
    return at->kind == RULE_CHOICE || (uint8_t)at->text[0] == byte;
}

/* Schedules what follows the byte, along each way that takes it. Backwards, since the last
 * scheduled is visited first, and threads are to keep their order. */
static void take(matcher *self, frame at, uint8_t byte) {
    const rule *whole = at.rule;
    if (whole->kind == RULE_CHOICE) {
        for (int i = whole->count - 1; i >= 0; i--)
            if (opens_with(whole->parts[i], byte))
                take(self, (frame){.rule = whole->parts[i], .then = at.then}, byte);
    } else if (whole->kind == RULE_SEQUENCE) {
        take(self, (frame){.rule = whole->parts[0], .then = advanced(self, at)}, byte);
    } else if (whole->kind == RULE_TEXT) {
        if ((uint8_t)whole->text[at.index] == byte) schedule(self, advanced(self, at));
    } else if (byte_set_has(&whole->bytes, byte)) {
        schedule(self, at.then);
    }
}

static const rule *marker_ending(frame at) {
    return at.rule->mark && at.index + 1 == at.rule->count ? at.rule : NULL;
}

static int64_t marker_rank(const rule *marker) {
    return marker ? ((int64_t)marker->mark << 32) + marker->count : 0;
}

state_id matcher_explore(matcher *self, state_id from, uint8_t byte) {
    if (self->overflowed) return STATE_DEAD;
    int count = matcher_state(self, from)->thread_count;
    sifting found = {.byte = byte};
    const rule *marker = NULL;
    for (int i = 0; i < count && self->effort + found.ways / 4 <= MAX_EFFORT; i++) {
        frame at = thread_at(self, from, i);
        bool takes = sift(at.rule, at.index, &found);
        if (takes && marker_rank(marker_ending(at)) > marker_rank(marker)) marker = at.rule;
    }
    self->effort += found.ways / 4;
    self->overflowed |= self->effort > MAX_EFFORT;
    bool goes_on =
        byte_set_has(&found.awaited, byte) && !(marker && marker->mark == MARK_FORBIDDEN);
    for (int i = count - 1; i >= 0 && goes_on && !self->overflowed; i--) {
        frame at = thread_at(self, from, i);
        if (marker_rank(marker_ending(at)) == marker_rank(marker)) take(self, at, byte);
    }
    state_id next = settle_scheduled(self, marker);
    for (int k = 0; k < 4; k++)
        for (uint64_t word = ~found.differing.words[k]; word; word &= word - 1)
            ITEMS(match_state, self->states)[from].next[64 * k + __builtin_ctzll(word)] = next;
    return next;
}

state_id matcher_follow(matcher *self, state_id from, const char *bytes, size_t length) {
    for (size_t i = 0; i < length; i++) from = matcher_step(self, from, bytes[i]);
    return from;
}

int matcher_forced_byte(const matcher *self, state_id id) {
    const match_state *state = matcher_state(self, id);
    sifting found = {0};
    int forced = -1;
    for (int i = 0; i < state->thread_count && !state->accepting; i++) {
        frame at = thread_at(self, id, i);
        sift(at.rule, at.index, &found);
        for (int k = 0; k < 4; k++) {
            uint64_t word = found.awaited.words[k];
            if (!word) continue;
            int byte = 64 * k + __builtin_ctzll(word);
            if (word & (word - 1) || (forced >= 0 && byte != forced)) return -1;
            forced = byte;
        }
    }
    return forced;
}

bool matcher_reset(matcher *self, const rule *start, felsic_error *error) {
    matcher_free(self);
    forget_states(self);
    matcher_append(self, &self->threads, "", 0);
    matcher_append(self, &self->frames, &(frame){0}, sizeof(frame));
    schedule(self, begin(self, start, FRAME_END));
    self->current = settle_scheduled(self, NULL);
    return matcher_check(self, error);
}

bool matcher_check(const matcher *self, felsic_error *error) {
    if (self->lacks_memory) return out_of_memory(error, "following the schema");
    return !self->overflowed ||
           failure(error, FELSIC_TOO_LARGE, "the schema can be read in too many ways to follow");
}

void matcher_free(matcher *self) {
    buffer_free(&self->frames);
    buffer_free(&self->threads);
    buffer_free(&self->states);
    buffer_free(&self->work);
    buffer_free(&self->entries);
    free(self->frame_table.slots);
    free(self->state_table.slots);
    *self = (matcher){0};
}
