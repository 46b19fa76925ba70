#ifndef FELSIC_CHECKPOINT_PROCESSOR_H
#define FELSIC_CHECKPOINT_PROCESSOR_H

#include "checkpoint/description.h"
#include "checkpoint/settings.h"

/* Fills in the tiling and the pixel levels from the image processor's settings, and checks that
 * they agree with `config`, which is config.json. Problems go to its error. `folder` may be NULL.
 */
void processor_read(const char *folder, const settings *config, vision_description *vision);

#endif
