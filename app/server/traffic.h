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

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t reader_left;
    bool draining;
    int requests, readers;
    size_t body_bytes;
    bytes tally; /* tally_row[] */
    /* The turn of the one request whose images may take much memory. */
    pthread_mutex_t decoding;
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

/* Waits for a turn to parse and tokenize, which take far more memory than the body. */
void traffic_begin_reading(traffic *self);
void traffic_end_reading(traffic *self);

#endif
