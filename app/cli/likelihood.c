#include "likelihood.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

typedef struct {
    int likeliest;
    double log_sum;  /* log of the sum of exp(logit) */
    double mean_gap; /* the expectation of logit - other */
} distribution;

static distribution summarise(const float *logits, const float *other, int count) {
    int likeliest = 0;
    float largest = logits[0];
    for (int i = 1; i < count; i++) {
        if (logits[i] <= largest) continue;
        largest = logits[i];
        likeliest = i;
    }
    double sum = 0, gap = 0;
    for (int i = 0; i < count; i++) {
        double weight = exp((double)logits[i] - largest);
        sum += weight;
        gap += weight * ((double)logits[i] - other[i]);
    }
    return (distribution){likeliest, largest + log(sum), gap / sum};
}

static likelihood measure_row(const logit_block *block, int row) {
    int32_t target = block->targets[row];
    if (target == block->skipped_target) return (likelihood){0};
    size_t start = (size_t)row * (size_t)block->vocab_size;
    const float *logits = block->logits + start;
    distribution ours = summarise(logits, logits, block->vocab_size);
    likelihood result = {.rows = 1, .surprise = ours.log_sum - logits[target]};
    if (block->reference) {
        distribution theirs = summarise(block->reference + start, logits, block->vocab_size);
        result.divergence = theirs.mean_gap - (theirs.log_sum - ours.log_sum);
        result.agreements = theirs.likeliest == ours.likeliest;
    }
    return result;
}

typedef struct {
    const logit_block *block;
    likelihood *results; /* [rows] */
    atomic_int next_row;
} row_queue;

static void *measure_rows(void *context) {
    row_queue *queue = context;
    for (int row; (row = atomic_fetch_add(&queue->next_row, 1)) < queue->block->rows;)
        queue->results[row] = measure_row(queue->block, row);
    return NULL;
}

void add_likelihood(likelihood *total, const logit_block *block, int threads) {
    if (block->rows == 0) return;
    row_queue queue = {block, must(calloc((size_t)block->rows, sizeof(likelihood))), 0};
    pthread_t *team = must(calloc((size_t)threads, sizeof *team));
    int started = 0;
    while (started + 1 < threads && started + 1 < block->rows &&
           pthread_create(&team[started], NULL, measure_rows, &queue) == 0)
        started++;
    measure_rows(&queue);
    while (started > 0) pthread_join(team[--started], NULL);
    for (const likelihood *row = queue.results; row < queue.results + block->rows; row++) {
        total->rows += row->rows;
        total->surprise += row->surprise;
        total->divergence += row->divergence;
        total->agreements += row->agreements;
    }
    free(team);
    free(queue.results);
}
