#include "text/grammar/frames.h"

#include <stdlib.h>
#include <string.h>

/* What one token's search may build, and how much is kept between tokens. */
enum { MAX_STATES = UINT16_MAX, MAX_BYTES = 128 << 20, KEPT_BYTES = 4 << 20 };

bool matcher_append(matcher *self, buffer *list, const void *item, size_t size) {
    self->overflowed |= list->length > MAX_BYTES || !buffer_append(list, item, size);
    self->lacks_memory |= list->failed;
    return !self->overflowed;
}

typedef struct {
    uint64_t (*hash)(const matcher *self, int id);
    bool (*equal)(const matcher *self, int a, int b);
} identity;

static int32_t *find_slot(const matcher *self, const index_table *table, identity kind, int id) {
    for (size_t at = kind.hash(self, id);; at++) {
        int32_t *slot = &table->slots[at & (table->capacity - 1)];
        if (!*slot || kind.equal(self, *slot, id)) return slot;
    }
}

/* The item equal to the newest, `id`, which is itself if there is no other. */
static int intern(matcher *self, index_table *table, identity kind, int id) {
    if (table->capacity <= 2 * (size_t)id) {
        size_t capacity = 256;
        while (capacity <= 4 * (size_t)id) capacity *= 2;
        int32_t *slots = reallocarray(table->slots, capacity, sizeof *slots);
        self->overflowed |= !slots;
        self->lacks_memory |= !slots;
        if (!slots) return id;
        *table = (index_table){memset(slots, 0, capacity * sizeof *slots), capacity};
        for (int older = 1; older < id; older++) *find_slot(self, table, kind, older) = older;
    }
    int32_t *slot = find_slot(self, table, kind, id);
    if (!*slot) *slot = id;
    return *slot;
}

static uint64_t hash_frame(const matcher *self, int id) {
    const frame *f = ITEMS(frame, self->frames) + id;
    uint64_t place = mix_bits((uintptr_t)f->rule + ((uint64_t)f->index << 44)) + f->seen;
    return mix_bits(mix_bits(place) + ((uint64_t)f->count << 32) + (uint64_t)f->then);
}

static bool equal_frames(const matcher *self, int first, int second) {
    const frame *a = ITEMS(frame, self->frames) + first, *b = ITEMS(frame, self->frames) + second;
    return a->rule == b->rule && a->seen == b->seen && a->index == b->index &&
           a->count == b->count && a->then == b->then;
}

frame_id make_frame(matcher *self, frame contents) {
    int id = LENGTH(frame, self->frames);
    contents.visit = 0;
    if (!matcher_append(self, &self->frames, &contents, sizeof contents)) return FRAME_END;
    frame_id found = intern(self, &self->frame_table, (identity){hash_frame, equal_frames}, id);
    if (found != id) self->frames.length -= sizeof contents;
    return found;
}

static uint64_t hash_state(const matcher *self, int id) {
    const match_state *state = matcher_state(self, id);
    uint64_t hash = state->mark;
    for (int i = 0; i < state->thread_count; i++)
        hash = mix_bits(hash + threads_of(self, state)[i]);
    return hash;
}

static bool equal_states(const matcher *self, int first, int second) {
    const match_state *a = matcher_state(self, first), *b = matcher_state(self, second);
    return a->accepting == b->accepting && a->mark == b->mark && a->mark_length == b->mark_length &&
           a->thread_count == b->thread_count &&
           memcmp(threads_of(self, a), threads_of(self, b), a->thread_count * sizeof(frame_id)) ==
               0;
}

state_id make_state(matcher *self, match_state state) {
    int id = LENGTH(match_state, self->states);
    self->overflowed |= id == MAX_STATES;
    if (self->overflowed || !matcher_append(self, &self->states, &state, sizeof state))
        return STATE_DEAD;
    int found = intern(self, &self->state_table, (identity){hash_state, equal_states}, id);
    if (found != id) {
        self->states.length -= sizeof state;
        self->threads.length -= state.thread_count * sizeof(frame_id);
    }
    return found;
}

/* The tables fill themselves again when they are next used. */
void forget_states(matcher *self) {
    self->states.length = self->frame_table.capacity = self->state_table.capacity = 0;
    for (int id = 0; id <= STATE_DEAD; id++)
        matcher_append(self, &self->states, &(match_state){0}, sizeof(match_state));
}

/* A frame is younger than those that it goes on from, so two sweeps do. `visit` is borrowed for
 * whether a frame is needed, and then for its new id. */
static void keep_frames_of(matcher *self, frame_id *threads, int thread_count) {
    frame *frames = ITEMS(frame, self->frames);
    int count = LENGTH(frame, self->frames);
    for (int id = 0; id < count; id++) frames[id].visit = 0;
    for (int i = 0; i < thread_count; i++) frames[threads[i]].visit = 1;
    for (int id = count - 1; id > FRAME_END; id--) {
        frames[frames[id].then].visit |= frames[id].visit;
        if (!frames[id].rule) frames[frames[id].index].visit |= frames[id].visit;
    }
    frames[FRAME_END].visit = FRAME_END;
    uint32_t kept = 1;
    for (int id = 1; id < count; id++) {
        if (!frames[id].visit) continue;
        frames[id].visit = kept++;
        frames[id].then = (frame_id)frames[frames[id].then].visit;
        if (!frames[id].rule) frames[id].index = (frame_id)frames[frames[id].index].visit;
    }
    for (int i = 0; i < thread_count; i++) threads[i] = (frame_id)frames[threads[i]].visit;
    for (int id = 1; id < count; id++) {
        frame moved = frames[id];
        frames[id].visit = 0;
        if (!moved.visit) continue;
        frames[moved.visit] = moved;
        frames[moved.visit].visit = 0;
    }
    self->frames.length = kept * sizeof *frames;
}

void matcher_tidy(matcher *self) {
    self->effort = 0;
    if (self->states.length + self->threads.length < KEPT_BYTES) return;
    match_state state = *matcher_state(self, self->current);
    frame_id *threads = ITEMS(frame_id, self->threads) + state.first_thread;
    size_t size = state.thread_count * sizeof *threads;
    keep_frames_of(self, threads, state.thread_count);
    memmove(self->threads.data, threads, size);
    state.first_thread = 0;
    memset(state.next, 0, sizeof state.next);
    self->threads.length = size;
    forget_states(self);
    self->current = LENGTH(match_state, self->states);
    matcher_append(self, &self->states, &state, sizeof state);
}
