/* A checkpoint's own chat template. It never changes once loaded. */
#ifndef FELSIC_TEXT_TEMPLATE_CHAT_TEMPLATE_H
#define FELSIC_TEXT_TEMPLATE_CHAT_TEMPLATE_H

#include "base/buffer.h"
#include "base/json.h"
#include "text/template/dialect.h"

typedef struct chat_template chat_template;

/* Finds the template where transformers does: the processor's for a vision model, else the
 * tokenizer's. A folder without one is an error. */
chat_template *chat_template_load(const char *folder, bool vision, felsic_error *error);
void chat_template_free(chat_template *self);
dialect chat_template_dialect(const chat_template *self);

typedef struct {
    json_object *messages;  /* a list; each content is a string or a list of parts */
    json_object *variables; /* NULL, or an object: tools, documents and the like */
    bool add_generation_prompt;
} chat_input;

/* `untrusted` gets a flag for each byte of `text`, as tokenizer_input takes it. */
bool chat_template_render(const chat_template *self, const chat_input *input, buffer *text,
                          buffer *untrusted, felsic_error *error);

#endif
