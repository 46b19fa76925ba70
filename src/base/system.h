/* What this process may use of the machine, and the time. */
#ifndef FELSIC_BASE_SYSTEM_H
#define FELSIC_BASE_SYSTEM_H

#include <stdint.h>

/* Processors, within the affinity mask and the cgroup's quota. */
int system_processors(void);

/* Bytes that can be taken without swapping or being killed; UINT64_MAX where that is unknown. */
uint64_t system_free_memory(void);

double system_seconds(void);

#endif
