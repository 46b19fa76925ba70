/* Mamba states of earlier requests. A state cannot be wound back, so a later request resumes from
 * the last one that lies within what they share. It only saves time, so nothing here can fail. */
#ifndef FELSIC_ENGINE_SNAPSHOT_CACHE_H
#define FELSIC_ENGINE_SNAPSHOT_CACHE_H

#include "ops/mamba.h"

enum { MAX_SNAPSHOTS = 128 };

typedef struct {
    mamba_state state;
    uint64_t *keys;
    uint64_t used_at; /* by the cache's clock */
    bool unwritten;   /* the coming step fills it */
} snapshot;

typedef struct {
    const mamba_shape *shape;
    snapshot entries[MAX_SNAPSHOTS];
    int count, capacity;
    uint64_t clock; /* rows that led up to snapshots */
} snapshot_cache;

/* It holds two states even if they are over the budget. */
void snapshot_cache_init(snapshot_cache *self, const mamba_shape *shape, uint64_t budget_bytes);

/* The furthest state within the first `length` keys, or NULL. */
const mamba_state *snapshot_cache_find(snapshot_cache *self, const uint64_t *keys, int length);

/* Makes room for the state after `position` keys, and lends it for the coming step to fill. False
 * if it is there already, or there is no room. */
bool snapshot_cache_lend(snapshot_cache *self, const uint64_t *keys, int position,
                         mamba_state *lent);
/* After that step. */
void snapshot_cache_settle(snapshot_cache *self);

/* Takes over a sequence's last state, and leaves it empty. */
void snapshot_cache_give(snapshot_cache *self, const uint64_t *keys, mamba_state *state);

/* All but those that are lent. */
void snapshot_cache_clear(snapshot_cache *self);

#endif
