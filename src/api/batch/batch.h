/* Pages in flight, from their items to their records. */
#ifndef FELSIC_API_BATCH_BATCH_H
#define FELSIC_API_BATCH_BATCH_H

#include "api/batch/line.h"
#include "api/batch/loop.h"
#include "api/batch/question.h"

typedef struct {
    json_object *item; /* NULL for a free place */
    felsic_prompt *prompt;
    felsic_grammar *grammar;   /* for a schema of its own */
    felsic_sequence *sequence; /* NULL if it failed to start */
    felsic_error error;
    answer_form form;
    loop_watch watch;
} batch_page;

struct felsic_batch {
    const felsic_model *model;
    felsic_engine *engine;
    json_object *common; /* the options, with the keys of a line of requests */
    felsic_request request;
    arena memory; /* what the request points to */
    felsic_grammar *grammar;
    bool keep_loops;
    short_digest settings;
    short_digest former_settings; /* as versions before 0.2.1 would write them */
    batch_page *pages;
    int page_count;
    buffer record;
    double answers, answer_tokens; /* so far */
};

/* The batch's request, under what the item's line says. */
felsic_request batch_request_for(const felsic_batch *self, const json_object *item);

/* `loop_end` is 0, or the length of text to keep. */
void record_write(const felsic_batch *self, const batch_page *page, size_t loop_end,
                  buffer *record);

#endif
