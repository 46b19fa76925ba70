#ifndef FELSIC_CHECKPOINT_MAMBA_CONFIG_H
#define FELSIC_CHECKPOINT_MAMBA_CONFIG_H

#include "checkpoint/family.h"

/* The shape of a stack's Mamba layers. Problems go to the config's error. */
void read_mamba(const settings *config, stack_description *stack);

#endif
