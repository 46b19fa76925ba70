#ifndef FELSIC_CHECKPOINT_QFORMER_CONFIG_H
#define FELSIC_CHECKPOINT_QFORMER_CONFIG_H

#include "checkpoint/family.h"

/* Reads a connector of windowed Q-Formers, and its streams. The decoder and the tower have been
 * read. Problems go to the config's error. */
void read_qformers(const settings *config, model_description *model);

#endif
