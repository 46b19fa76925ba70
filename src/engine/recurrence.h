/* A sequence's Mamba state, and where it leaves snapshots of that as it reads its prompt. */
#ifndef FELSIC_ENGINE_RECURRENCE_H
#define FELSIC_ENGINE_RECURRENCE_H

#include "engine/snapshot_cache.h"

enum { SPAN_SNAPSHOTS = 8, MAX_FORKS = 4 };

typedef struct {
    mamba_state state;
    int start;            /* the position from which it has read */
    int forks[MAX_FORKS]; /* positions up to which other requests are the same */
    mamba_state lent[SPAN_SNAPSHOTS];
} recurrence;

/* Notes a fork for a sequence that is now at `position`. With too many ahead, it is dropped. */
void recurrence_note_fork(recurrence *self, int position, int fork);

/* Gives a span the snapshots that fall within it. The prompt's last row is at `last`. */
void recurrence_plan_snapshots(recurrence *self, snapshot_cache *cache, const uint64_t *keys,
                               int last, span *rows);

#endif
