/* The messages and images that a chat template is given. */
#ifndef FELSIC_CLI_CONVERSATION_H
#define FELSIC_CLI_CONVERSATION_H

#include <json-c/json.h>

#include "input.h"

/* A zeroed conversation is empty. */
typedef struct {
    json_object *messages;
    image_list images;
    int images_placed; /* those after it go with the next user message */
} conversation;

/* How far a conversation had come. */
typedef struct {
    size_t messages;
    int images;
} conversation_mark;

/* A user's message takes the images that are not yet placed. */
void conversation_add(conversation *self, const felsic_model *model, const char *role,
                      const char *text, size_t length);
felsic_prompt *conversation_prompt(const conversation *self, const felsic_model *model,
                                   felsic_error *error);

conversation_mark conversation_position(const conversation *self);
/* Drops the messages and images that came after the mark. */
void conversation_rewind(conversation *self, conversation_mark mark);
void conversation_free(conversation *self);

#endif
