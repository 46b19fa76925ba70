#ifndef FELSIC_CHECKPOINT_VISION_CONFIG_H
#define FELSIC_CHECKPOINT_VISION_CONFIG_H

#include "checkpoint/family.h"

/* Reads the tower from `tower_config`, and from `config` how it joins the decoder, which has been
 * read. Problems go to their error. */
void read_vision(const settings *config, const family *row, const settings *tower_config,
                 const family *tower_row, model_description *model);

/* One `value` at `key` that counts the tower's hidden states, as Python indexes a list. */
int read_hidden_state(const settings *config, const char *key, json_object *value,
                      const vision_description *vision);

#endif
