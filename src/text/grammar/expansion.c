#include "text/grammar/expansion.h"

/* Readings past these are dropped, which only narrows what may follow. */
enum { MAX_THREADS = 1 << 14, MAX_VISITS = 1 << 17 };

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
        matcher_append(self, &self->entries, &at, sizeof at);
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
            state->thread_count += matcher_append(self, &self->threads, &id, sizeof id);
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

state_id settle_scheduled(matcher *self, const rule *marker) {
    match_state state = {.first_thread = LENGTH(frame_id, self->threads)};
    if (marker) {
        state.mark = marker->mark;
        state.mark_length = marker->count;
    }
    visit_scheduled(self, &state);
    if (!state.accepting && state.thread_count == 0) return STATE_DEAD;
    return make_state(self, state);
}
