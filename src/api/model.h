/* Everything that a Hugging Face folder holds. */
#ifndef FELSIC_API_MODEL_H
#define FELSIC_API_MODEL_H

#include <limits.h>

#include "checkpoint/checkpoint.h"
#include "felsic.h"
#include "text/template/chat_template.h"
#include "text/tokenizer.h"

struct felsic_model {
    checkpoint checkpoint;
    felsic_tokenizer *tokenizer;
    chat_template *chat; /* NULL if there is none that works; only a chat prompt needs one */
    felsic_error chat_error;
    dialect speech;
    const char *const *infill_markers; /* before the prefix, the suffix and the middle; or NULL */
    felsic_info info;
    uint64_t text_checksum;  /* of its files other than the weights */
    char name[NAME_MAX + 1]; /* its folder's, by which records before 0.2.1 know it */
};

/* Refuses images for a text model. */
bool model_check_images(const felsic_model *model, int image_count, felsic_error *error);

#endif
