/* From a MODEL argument to a folder, by way of the Hugging Face cache and hub. */
#ifndef FELSIC_CLI_HUB_HUB_H
#define FELSIC_CLI_HUB_HUB_H

#include "support.h"

typedef enum {
    HUB_TOKENIZER,    /* only what the tokenizer reads */
    HUB_DESCRIPTION,  /* config.json, and whatever else there is but the weights */
    HUB_MODEL,        /* the cached revision if there is one, with whatever it lacks */
    HUB_NEWEST_MODEL, /* the head of the main branch, with cached files checked again */
    HUB_ADAPTER,      /* these two likewise */
    HUB_NEWEST_ADAPTER,
} hub_need;

/* A folder that exists is taken as it is. Anything else must be an id, OWNER/NAME, which
 * for an adapter may go on to a folder of that repository. */
bool hub_resolve(const char *model, hub_need need, path_name *folder, felsic_error *error);

/* Fills `folder` with the weights of an id that has been resolved: links to those that are cached,
 * and stand-ins (see sketch.h) for the others. */
bool hub_sketch_weights(const char *id, const char *folder, felsic_error *error);

#endif
