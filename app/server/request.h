/* The one kind of request that every API is translated to, and the fields that the APIs share. */
#ifndef FELSIC_SERVER_REQUEST_H
#define FELSIC_SERVER_REQUEST_H

#include "server/bounds.h"
#include "server/fields.h"
#include "server/models.h"

/* What the prompts are made from. It borrows from the body, and is dropped with it. */
typedef struct {
    json_object *chat;   /* as felsic_prompt_chat() takes it; or else */
    json_object *texts;  /* a list of raw prompts, each a string or a list of token ids */
    json_object *suffix; /* borrowed; with it, each text is the start of a gap to fill */
    json_object *images; /* a list of strings in base64 */
    felsic_rules rules;
} request_source;

typedef struct {
    const served_model *model;
    request_source source; /* with neither chat nor texts, nothing is generated */
    felsic_request answer;
    int copies; /* answers to each prompt */
    bool streams;
    bool whole_calls; /* a tool call is told only once it is complete */
    bool tells_usage, tells_progress, tells_tokens;
    char *stops[MAX_STOPS];
    felsic_token_value *biases;
} request;

/* With the model's defaults and a random seed. A request cannot be moved afterwards. */
void request_init(request *self, const served_model *model);
void request_drop_source(request *self);
void request_free(request *self);

/* Makes it a chat, and takes over `messages`. */
void request_set_messages(request *self, json_object *messages);
/* Returns the part that stands for the image in a message's content. */
json_object *request_add_image(request *self, const fields *from, const char *key,
                               json_object *image);
/* Makes a chat's k-th image part into counts[k] of them, one for each page. */
void request_repeat_images(request *self, const int *counts);
json_object *text_part(json_object *text);

/* temperature, top_k, top_p, min_p, the penalties, seed and stop. */
void read_sampling(request *self, const fields *from);
/* A negative number lifts the cap. */
void read_token_cap(request *self, const fields *from, const char *key);
void read_top_logprobs(request *self, const fields *from);
/* tools, documents and chat_template_kwargs, for a chat. */
void read_template_variables(request *self, const fields *from);
/* `key` is the field that asks. */
void set_thinking(request *self, const fields *from, const char *key, bool thinks);
/* A JSON Schema, or a string that holds one. */
void read_schema(request *self, const fields *from, const char *key);
void require_json_object(request *self, const fields *from, const char *key);
void read_suffix(request *self, const fields *from);

#endif
