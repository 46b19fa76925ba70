#include "text/grammar/matcher.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Readings past these are dropped, which only narrows what may follow. */
    MAX_THREADS = 1 << 14,
    MAX_VISITS = 1 << 17,
    /* What one token's search may build, and how much is kept between tokens. */
    MAX_STATES = UINT16_MAX,
    MAX_BYTES = 128 << 20,
    MAX_EFFORT = 1 << 22, /* frames looked at */
    KEPT_BYTES = 4 << 20,
};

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

static bool append(matcher *self, buffer *list, const void *item, size_t size) {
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

static frame_id make_frame(matcher *self, frame contents) {
    int id = LENGTH(frame, self->frames);
    contents.visit = 0;
    if (!append(self, &self->frames, &contents, sizeof contents)) return FRAME_END;
    frame_id found = intern(self, &self->frame_table, (identity){hash_frame, equal_frames}, id);
    if (found != id) self->frames.length -= sizeof contents;
    return found;
}

static const frame_id *threads_of(const matcher *self, const match_state *state) {
    return ITEMS(frame_id, self->threads) + state->first_thread;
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

static void schedule(matcher *self, frame_id id) {
    append(self, &self->work, &id, sizeof id);
}

static frame_id begin(matcher *self, const rule *part, frame_id then) {
    return make_frame(self, (frame){.rule = part, .then = then});
}

/* Without an upper bound, counting stops where it no longer matters, so that states recur. */
static frame counted(frame at) {
    if (at.rule->most != UNBOUNDED || at.count < max_int(at.rule->least, 1)) at.count++;
    return at;
}

static int required_left(frame list) {
    return list.index < list.rule->count ? list.rule->members[list.index].required_left : 0;
}

static bool is_ordered(const member *self) {
    return !self->bit && self->role != MEMBER_REPEATED;
}

/* Whether one of the members behind a gate may come next in `list`. */
static bool is_open(matcher *self, const rule *gate, frame list) {
    int required = required_left(list), i = 0;
    bool has_room = list.count + required < list.rule->most;
    for (; i < gate->count; i++) {
        const member *each = &gate->members[i];
        bool in_turn = each->bit ? !(list.seen & each->bit)
                                 : each->required_left == required &&
                                       (each->role == MEMBER_REPEATED || each->place >= list.index);
        if (in_turn && (each->role == MEMBER_REQUIRED || (has_room && each->rule->possible))) break;
    }
    self->effort += i / 16;
    return i < gate->count;
}

/* Within the tree, `then` is the list as it stands. It is never visited: a leaf moves it on. */
static void expand_members(matcher *self, frame at) {
    const rule *whole = at.rule;
    if (required_left(at) == 0 && at.count >= whole->least) schedule(self, at.then);
    if (!whole->item || !is_open(self, whole->item, at)) return;
    frame_id next = begin(self, whole->item, make_frame(self, at));
    schedule(self, at.count ? begin(self, whole->separator, next) : next);
}

static void expand_gate(matcher *self, frame at) {
    frame list = ITEMS(frame, self->frames)[at.then];
    if (!is_open(self, at.rule, list)) return;
    if (at.rule->count == 1) {
        const member *chosen = at.rule->members;
        list = counted(list);
        list.seen |= chosen->bit;
        if (is_ordered(chosen)) list.index = chosen->place + 1;
    }
    schedule(self, begin(self, at.rule->item, make_frame(self, list)));
}

/* The frame for the rest of a text or a sequence. */
static frame_id advanced(matcher *self, frame at) {
    return ++at.index == at.rule->count ? at.then : make_frame(self, at);
}

/* Whether the same repeat is being read with a turn more to spare, which allows all that this does.
 */
static bool wastes_a_turn(matcher *self, frame at) {
    if (at.count <= at.rule->least) return false;
    at.count--;
    frame_id thriftier = make_frame(self, at);
    return ITEMS(frame, self->frames)[thriftier].visit == self->visit;
}

/* The next turn is scheduled last, so that of two readings the thriftier is visited first. */
static void expand_repeat(matcher *self, frame at) {
    const rule *whole = at.rule;
    if (wastes_a_turn(self, at)) return;
    if (at.count >= whole->least) schedule(self, at.then);
    if (at.count < whole->most && whole->item->possible)
        schedule(self, begin(self, whole->item, make_frame(self, counted(at))));
}

static void expand(matcher *self, frame at) {
    const rule *whole = at.rule;
    if (!whole) {
        schedule(self, at.index);
        schedule(self, at.then);
    } else if (whole->kind == RULE_SEQUENCE) {
        schedule(self,
                 whole->count ? begin(self, whole->parts[at.index], advanced(self, at)) : at.then);
    } else if (whole->kind == RULE_CHOICE) {
        for (int i = 0; i < whole->count; i++)
            if (whole->parts[i]->possible) schedule(self, begin(self, whole->parts[i], at.then));
    } else if (whole->kind == RULE_REPEAT) {
        expand_repeat(self, at);
    } else if (whole->kind == RULE_GATE) {
        expand_gate(self, at);
    } else {
        expand_members(self, at);
    }
}

/* Readings that enter a shared rule together go through it as one, and fork at its end. Otherwise a
 * recursive union whose branches begin alike would double them at each level. */
static void enter_shared(matcher *self, frame at) {
    frame *entries = ITEMS(frame, self->entries);
    int count = LENGTH(frame, self->entries), i = 0;
    while (i < count && entries[i].rule != at.rule) i++;
    self->effort += i;
    if (i < count)
        entries[i].then = make_frame(self, (frame){.index = at.then, .then = entries[i].then});
    else
        append(self, &self->entries, &at, sizeof at);
}

static bool has_work(matcher *self) {
    if (self->work.length == 0) {
        for (int i = 0; i < LENGTH(frame, self->entries); i++)
            expand(self, ITEMS(frame, self->entries)[i]);
        self->entries.length = 0;
    }
    self->overflowed |= ++self->effort > MAX_EFFORT;
    return self->work.length && !self->overflowed;
}

/* A character that has a dozen spellings is then one thread, and not a dozen. */
static bool is_thread(const rule *at) {
    return at->kind == RULE_BYTE || at->kind == RULE_TEXT || (at->kind == RULE_CHOICE && at->waits);
}

static void visit_scheduled(matcher *self, match_state *state) {
    self->visit++;
    for (int visits = 0; visits < MAX_VISITS && state->thread_count < MAX_THREADS && has_work(self);
         visits++) {
        self->work.length -= sizeof(frame_id);
        frame_id id = ITEMS(frame_id, self->work)[LENGTH(frame_id, self->work)];
        frame *at = ITEMS(frame, self->frames) + id;
        if (at->visit == self->visit) continue;
        at->visit = self->visit;
        if (id == FRAME_END) {
            state->accepting = true;
        } else if (at->rule && at->rule->shared) {
            enter_shared(self, *at);
        } else if (at->rule && is_thread(at->rule)) {
            state->thread_count += append(self, &self->threads, &id, sizeof id);
            if (at->rule->mark) state->unsettled = max_int(state->unsettled, at->index);
        } else {
            if (at->rule && at->rule->kind == RULE_REPEAT && at->rule->item->takes_plain)
                state->plain_room = max_int(state->plain_room, at->rule->most - at->count);
            expand(self, *at);
        }
    }
    if (state->unsettled) state->plain_room = 0;
    /* With every reading dropped, this would be a dead end. */
    self->overflowed |= state->thread_count == 0 && !state->accepting &&
                        self->work.length + self->entries.length > 0;
    self->work.length = self->entries.length = 0;
}

/* The state that the scheduled frames lead to. */
static state_id settle(matcher *self, const rule *marker) {
    match_state state = {.first_thread = LENGTH(frame_id, self->threads)};
    if (marker) {
        state.mark = marker->mark;
        state.mark_length = marker->count;
    }
    visit_scheduled(self, &state);
    if (!state.accepting && state.thread_count == 0) return STATE_DEAD;
    int id = LENGTH(match_state, self->states);
    self->overflowed |= id == MAX_STATES;
    if (self->overflowed || !append(self, &self->states, &state, sizeof state)) return STATE_DEAD;
    int found = intern(self, &self->state_table, (identity){hash_state, equal_states}, id);
    if (found != id) {
        self->states.length -= sizeof state;
        self->threads.length -= state.thread_count * sizeof(frame_id);
    }
    return found;
}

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
    state_id next = settle(self, marker);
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

/* The tables fill themselves again when they are next used. */
static void forget_states(matcher *self) {
    self->states.length = self->frame_table.capacity = self->state_table.capacity = 0;
    for (int id = 0; id <= STATE_DEAD; id++)
        append(self, &self->states, &(match_state){0}, sizeof(match_state));
}

bool matcher_reset(matcher *self, const rule *start, felsic_error *error) {
    matcher_free(self);
    forget_states(self);
    append(self, &self->threads, "", 0);
    append(self, &self->frames, &(frame){0}, sizeof(frame));
    schedule(self, begin(self, start, FRAME_END));
    self->current = settle(self, NULL);
    return matcher_check(self, error);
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
    append(self, &self->states, &state, sizeof state);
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
