#include "server/traffic.h"

#include "server/bounds.h"

static void lane_init(lane *self) {
    pthread_mutex_init(&self->decoding, NULL);
    pthread_cond_init(&self->reader_left, NULL);
}

static void lane_free(lane *self) {
    pthread_cond_destroy(&self->reader_left);
    pthread_mutex_destroy(&self->decoding);
}

void traffic_init(traffic *self) {
    *self = (traffic){0};
    pthread_mutex_init(&self->lock, NULL);
    lane_init(&self->main_lane);
    lane_init(&self->pdf_lane);
}

void traffic_free(traffic *self) {
    bytes_free(&self->tally);
    lane_free(&self->pdf_lane);
    lane_free(&self->main_lane);
    pthread_mutex_destroy(&self->lock);
}

bool traffic_enter(traffic *self) {
    pthread_mutex_lock(&self->lock);
    self->requests++;
    bool open = !self->draining;
    pthread_mutex_unlock(&self->lock);
    return open;
}

static void count(bytes *tally, const char *route, int status) {
    tally_row *rows = (tally_row *)tally->data;
    for (size_t i = 0; i < tally->length / sizeof *rows; i++) {
        if (rows[i].route != route || rows[i].status != status) continue;
        rows[i].count++;
        return;
    }
    bytes_add(tally, &(tally_row){route, status, 1}, sizeof *rows);
}

void traffic_leave(traffic *self, const char *route, int status) {
    pthread_mutex_lock(&self->lock);
    self->requests--;
    count(&self->tally, route, status);
    pthread_mutex_unlock(&self->lock);
}

int traffic_drain(traffic *self) {
    pthread_mutex_lock(&self->lock);
    self->draining = true;
    int requests = self->requests;
    pthread_mutex_unlock(&self->lock);
    return requests;
}

bytes traffic_tally(traffic *self) {
    bytes copy = {0};
    pthread_mutex_lock(&self->lock);
    bytes_add(&copy, self->tally.data, self->tally.length);
    pthread_mutex_unlock(&self->lock);
    return copy;
}

bool traffic_hold_bytes(traffic *self, size_t count) {
    pthread_mutex_lock(&self->lock);
    bool fits = self->body_bytes + count <= (size_t)MAX_ALL_BODIES_MIB << 20;
    if (fits) self->body_bytes += count;
    pthread_mutex_unlock(&self->lock);
    return fits;
}

void traffic_release_bytes(traffic *self, size_t count) {
    pthread_mutex_lock(&self->lock);
    self->body_bytes -= count;
    pthread_mutex_unlock(&self->lock);
}

void traffic_begin_reading(traffic *self, lane *chosen) {
    pthread_mutex_lock(&self->lock);
    while (chosen->readers == MAX_READERS) pthread_cond_wait(&chosen->reader_left, &self->lock);
    chosen->readers++;
    pthread_mutex_unlock(&self->lock);
}

void traffic_end_reading(traffic *self, lane *chosen) {
    pthread_mutex_lock(&self->lock);
    chosen->readers--;
    pthread_cond_signal(&chosen->reader_left);
    pthread_mutex_unlock(&self->lock);
}
