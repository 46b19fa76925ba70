#include "engine/snapshot_cache.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void snapshot_cache_init(snapshot_cache *self, const mamba_shape *shape, uint64_t budget_bytes) {
    double fitting = (double)budget_bytes / (double)mamba_state_bytes(shape);
    *self =
        (snapshot_cache){.shape = shape, .capacity = (int)fmax(2, fmin(MAX_SNAPSHOTS, fitting))};
}

static bool lies_within(const snapshot *entry, const uint64_t *keys, int length) {
    int position = entry->state.position;
    return position <= length && entry->keys[position - 1] == keys[position - 1] &&
           memcmp(entry->keys, keys, position * sizeof *keys) == 0;
}

static snapshot *furthest_within(snapshot_cache *self, const uint64_t *keys, int length) {
    snapshot *best = NULL;
    for (snapshot *each = self->entries; each < self->entries + self->count; each++)
        if ((!best || each->state.position > best->state.position) &&
            lies_within(each, keys, length))
            best = each;
    return best;
}

const mamba_state *snapshot_cache_find(snapshot_cache *self, const uint64_t *keys, int length) {
    snapshot *found = furthest_within(self, keys, length);
    if (!found) return NULL;
    found->used_at = self->clock;
    return &found->state;
}

/* How many rows the state after `position` keys saves over the best that there is. */
static int rows_saved(snapshot_cache *self, const uint64_t *keys, int position) {
    const snapshot *before = furthest_within(self, keys, position);
    return position - (before ? before->state.position : 0);
}

/* The one that saves the fewest rows for its age. Along one chat, that keeps them close together
 * near its end and ever further apart towards its start. */
static snapshot *least_worth(snapshot_cache *self) {
    snapshot *least = NULL;
    double lowest = INFINITY;
    for (snapshot *each = self->entries; each < self->entries + self->count; each++) {
        if (each->unwritten) continue;
        int saved = 1 + rows_saved(self, each->keys, each->state.position - 1);
        double worth = saved / (1.0 + (double)(self->clock - each->used_at));
        if (worth >= lowest) continue;
        least = each;
        lowest = worth;
    }
    return least;
}

static mamba_state take_out(snapshot_cache *self, snapshot *entry) {
    mamba_state state = entry->state;
    free(entry->keys);
    *entry = self->entries[--self->count];
    return state;
}

/* An entry for that position, with the memory of the one that it replaces, if any. */
static snapshot *add_entry(snapshot_cache *self, const uint64_t *keys, int position) {
    int saved = rows_saved(self, keys, position);
    if (saved == 0) return NULL;
    self->clock += saved;
    snapshot entry = {.used_at = self->clock};
    snapshot *replaced = self->count == self->capacity ? least_worth(self) : NULL;
    if ((self->count == self->capacity && !replaced) ||
        !(entry.keys = malloc(position * sizeof *keys)))
        return NULL;
    memcpy(entry.keys, keys, position * sizeof *keys);
    if (replaced) entry.state = take_out(self, replaced);
    self->entries[self->count] = entry;
    return &self->entries[self->count++];
}

bool snapshot_cache_lend(snapshot_cache *self, const uint64_t *keys, int position,
                         mamba_state *lent) {
    snapshot *entry = add_entry(self, keys, position);
    if (!entry) return false;
    if (!entry->state.memory.data &&
        !mamba_snapshot_allocate(&entry->state, self->shape, &(felsic_error){0})) {
        take_out(self, entry);
        return false;
    }
    entry->state.position = position;
    entry->unwritten = true;
    *lent = entry->state;
    return true;
}

void snapshot_cache_settle(snapshot_cache *self) {
    for (int i = 0; i < self->count; i++) self->entries[i].unwritten = false;
}

void snapshot_cache_give(snapshot_cache *self, const uint64_t *keys, mamba_state *state) {
    snapshot *entry = add_entry(self, keys, state->position);
    if (entry) {
        mamba_state replaced = entry->state;
        mamba_state_freeze(state);
        entry->state = *state;
        *state = replaced;
    }
    mamba_state_free(state);
}

void snapshot_cache_clear(snapshot_cache *self) {
    for (int i = self->count - 1; i >= 0; i--) {
        if (self->entries[i].unwritten) continue;
        mamba_state state = take_out(self, &self->entries[i]);
        mamba_state_free(&state);
    }
}
