/* What rows of logits say about the tokens that follow them, in double precision. */
#ifndef FELSIC_CLI_LIKELIHOOD_H
#define FELSIC_CLI_LIKELIHOOD_H

#include "support.h"

typedef struct {
    const float *logits;    /* [rows, vocab_size] */
    const float *reference; /* likewise, or NULL */
    const int32_t *targets; /* [rows] */
    int rows, vocab_size;
    int32_t skipped_target; /* its rows do not count */
} logit_block;

/* Sums over rows. The last two stay 0 without a reference. */
typedef struct {
    int rows;
    double surprise;   /* -log p(target) */
    double divergence; /* KL(reference || logits) */
    int agreements;    /* rows with the same likeliest token */
} likelihood;

/* The sums depend on neither the threads nor the division into blocks. */
void add_likelihood(likelihood *total, const logit_block *block, int threads);

#endif
