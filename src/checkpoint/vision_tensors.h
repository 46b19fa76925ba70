#ifndef FELSIC_CHECKPOINT_VISION_TENSORS_H
#define FELSIC_CHECKPOINT_VISION_TENSORS_H

#include "checkpoint/tensor_walk.h"

/* Walks the tower and the connector. */
bool walk_vision(const walk *w);

#endif
