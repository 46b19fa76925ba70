/* The packed-weight cache. It is disposable: any trouble with it only means packing again. */
#ifndef FELSIC_CHECKPOINT_CACHE_H
#define FELSIC_CHECKPOINT_CACHE_H

#include "checkpoint/packing.h"

/* Maps the file that holds what the plan would pack, if there is a sound one. */
bool cache_open(const packing_plan *plan, int threads, region *packed);

void cache_save(const packing_plan *plan, int threads, const region *packed);

/* Of all their bytes, which are read only if that has not been done since they last changed. */
uint64_t cache_checksum_sources(const tensor_files *files, int threads);

#endif
