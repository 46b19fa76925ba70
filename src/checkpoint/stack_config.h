/* Reads the part of a config that describes transformer blocks. Problems go to its error. */
#ifndef FELSIC_CHECKPOINT_STACK_CONFIG_H
#define FELSIC_CHECKPOINT_STACK_CONFIG_H

#include "checkpoint/family.h"

/* Generous bounds, within which no product of sizes overflows. */
enum { MAX_HEADS = 1024, MAX_WIDTH = 1 << 18, MAX_VOCABULARY = 1 << 22, MAX_CONTEXT = 1 << 24 };

#define LARGE 1e30
#define SMALL 1e-30

activation read_activation(const settings *config, const char *key);

/* What decoders and towers have in common. Every layer is dense, and has the same cache. */
void read_stack(const settings *config, const family *row, stack_description *stack);

void read_decoder(const settings *config, const family *row, model_description *model);

#endif
