#ifndef FELSIC_CHECKPOINT_QFORMER_TENSORS_H
#define FELSIC_CHECKPOINT_QFORMER_TENSORS_H

#include "checkpoint/tensor_walk.h"

/* The spelling of the connector's prefix that this checkpoint uses. */
const char *qformer_prefix(const walk *w);
/* Walks every Q-Former, and loads those that have a stream. */
bool walk_qformers(const walk *w, const char *prefix);

#endif
