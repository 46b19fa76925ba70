/* Noticing that an answer has begun to repeat itself. The verdict depends on the text alone, and
 * not on the pieces in which it came. */
#ifndef FELSIC_API_BATCH_LOOP_H
#define FELSIC_API_BATCH_LOOP_H

#include <stddef.h>
#include <stdint.h>

enum { LOOP_MOST_PERIOD = 2048 };

/* A zeroed watch has seen nothing. */
typedef struct {
    size_t seen;
    uint32_t runs[LOOP_MOST_PERIOD + 1]; /* by period: the last bytes that equal those a turn ago */
} loop_watch;

/* `text` is the UTF-8 answer so far. Gives 0, or its length up to the end of a loop's first turn.
 */
size_t loop_find(loop_watch *self, const char *text, size_t length);

#endif
