/* A limit on work or memory. The fuzzers get a small share of each, so that they reach it soon, and
 * so that a slow input means work which no limit counts. */
#ifndef FELSIC_BASE_BUDGET_H
#define FELSIC_BASE_BUDGET_H

#ifdef FELSIC_FUZZ
#define BUDGET(amount) ((amount) / 128)
#else
#define BUDGET(amount) (amount)
#endif

#endif
