#include "engine/recurrence.h"

enum {
    WORTH_A_SNAPSHOT = 16, /* rows that take longer to read than a state takes to copy */
    NEAREST_MARK = 64,
    LEAST_STRIDE = 256,
};

void recurrence_note_fork(recurrence *self, int position, int fork) {
    int *vacant = NULL;
    for (int *each = self->forks; each < self->forks + MAX_FORKS; each++) {
        if (*each == fork) return;
        if (*each <= position) vacant = each;
    }
    if (vacant) *vacant = fork;
}

static int fork_before(const recurrence *self, int position) {
    int last = 0;
    for (int i = 0; i < MAX_FORKS; i++)
        if (self->forks[i] < position) last = max_int(last, self->forks[i]);
    return last;
}

/* The last mark before `position`. One is at the prompt's last row, for the same prompt again and
 * the chat's next turn. The others are for another question or an edit: they grow apart from there
 * back, up to a quarter of the prompt. */
static int mark_before(int last, int position) {
    int stride = max_int(LEAST_STRIDE, last / 4), distance = 0;
    while (last - distance >= position)
        distance = max_int(NEAREST_MARK, min_int(4 * distance, distance + stride));
    return last - distance;
}

void recurrence_plan_snapshots(recurrence *self, snapshot_cache *cache, const uint64_t *keys,
                               int last, span *rows) {
    int first = max_int(rows->position + 1, self->start + WORTH_A_SNAPSHOT);
    int places[SPAN_SNAPSHOTS], count = 0;
    for (int at = rows->position + rows->rows + 1; count < SPAN_SNAPSHOTS;) {
        at = max_int(mark_before(last, at), fork_before(self, at));
        if (at < first) break;
        places[count++] = at;
    }
    /* The furthest first, since the cache may not have room for all. */
    mamba_state *end = self->lent + SPAN_SNAPSHOTS, *lent = end;
    for (int i = 0; i < count; i++) lent -= snapshot_cache_lend(cache, keys, places[i], lent - 1);
    rows->snapshots = lent;
    rows->snapshot_count = (int)(end - lent);
}
