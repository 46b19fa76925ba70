/* Durations, counted as Prometheus counts them. */
#ifndef FELSIC_SERVER_HISTOGRAM_H
#define FELSIC_SERVER_HISTOGRAM_H

#include <math.h>
#include <stdint.h>

static const double HISTOGRAM_BOUNDS[] = {0.1, 0.25, 0.5, 1,   2.5, 5,
                                          10,  25,   60,  150, 600, INFINITY};
enum { HISTOGRAM_BUCKETS = sizeof HISTOGRAM_BOUNDS / sizeof *HISTOGRAM_BOUNDS };

typedef struct {
    uint64_t within[HISTOGRAM_BUCKETS];
    double sum;
} histogram;

static inline void histogram_add(histogram *self, double seconds) {
    for (int i = 0; i < HISTOGRAM_BUCKETS; i++) self->within[i] += seconds <= HISTOGRAM_BOUNDS[i];
    self->sum += seconds;
}

#endif
