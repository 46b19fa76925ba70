/* The packed-weight cache. It is disposable: any trouble with it only means packing again. */
#ifndef FELSIC_CHECKPOINT_CACHE_H
#define FELSIC_CHECKPOINT_CACHE_H

#include "checkpoint/packing.h"

/* Maps the file that holds what the plan would pack, if there is a sound one. */
bool cache_open(const packing_plan *plan, region *packed);

void cache_save(const packing_plan *plan, const region *packed);

#endif
