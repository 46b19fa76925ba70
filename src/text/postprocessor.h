/* The ids, such as a BOS, that the post-processor puts around a text. */
#ifndef FELSIC_TEXT_POSTPROCESSOR_H
#define FELSIC_TEXT_POSTPROCESSOR_H

#include "base/buffer.h"
#include "text/component.h"

typedef struct {
    buffer before, after; /* int32_t ids */
} postprocessor;

/* Every id must be below `id_limit`. */
bool postprocessor_load(postprocessor *self, const json_object *root, int32_t id_limit,
                        felsic_error *error);
void postprocessor_free(postprocessor *self);

#endif
