/* The requests under way, across all models: what they may take together, and their tally. Any
 * thread may call these. */
#ifndef FELSIC_SERVER_TRAFFIC_H
#define FELSIC_SERVER_TRAFFIC_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "server/bytes.h"

typedef struct {
    const char *route;
    int status;
    uint64_t count;
} tally_row;

/* Where requests are parsed, decoded and tokenized, which takes far more memory than their bodies.
 */
typedef struct {
    int readers;
    pthread_cond_t reader_left;
    pthread_mutex_t decoding; /* the turn of the one whose images may take much memory */
} lane;

typedef struct {
    pthread_mutex_t lock;
    bool draining;
    int requests;
    size_t body_bytes;
    bytes tally;              /* tally_row[] */
    lane main_lane, pdf_lane; /* a PDF may take minutes to draw */
} traffic;

void traffic_init(traffic *self);
void traffic_free(traffic *self);

/* Counts a request until it leaves. False if the server is draining; it must leave even then. */
bool traffic_enter(traffic *self);
/* `route` is a string that lasts. */
void traffic_leave(traffic *self, const char *route, int status);
/* Returns how many requests are under way. */
int traffic_drain(traffic *self);
/* The caller frees the copy. */
bytes traffic_tally(traffic *self);

/* False if all bodies together would be past their limit. */
bool traffic_hold_bytes(traffic *self, size_t count);
void traffic_release_bytes(traffic *self, size_t count);

/* Waits for a place in the lane. */
void traffic_begin_reading(traffic *self, lane *chosen);
void traffic_end_reading(traffic *self, lane *chosen);

#endif
