/* Sorts an answer's bytes, as they come, into text, reasoning and tool calls. The grammar's markers
 * say where each begins. A zeroed reader may be reset or freed. */
#ifndef FELSIC_TEXT_GRAMMAR_READER_H
#define FELSIC_TEXT_GRAMMAR_READER_H

#include "text/grammar/grammar.h"
#include "text/grammar/matcher.h"
#include "text/stream.h"

typedef struct {
    const felsic_grammar *grammar; /* NULL makes it all text */
    matcher matcher;
    mark part;        /* the marker that began the part being read */
    bool skips_space; /* until the part has something else */
    buffer unsettled; /* what may yet prove to be a marker; or a whole name, key or value */
    text_stream text, thinking;
    felsic_tool_call *calls;
    struct call_text *call_texts;
    int call_count;
    bool in_elements;
} answer_reader;

/* Borrows the grammar, and copies the request's stop strings. */
bool reader_reset(answer_reader *self, const felsic_grammar *grammar, thinking_start start,
                  const felsic_request *request, felsic_error *error);
void reader_free(answer_reader *self);

/* Fails on bytes that the grammar does not allow. */
bool reader_push(answer_reader *self, const char *bytes, size_t length, felsic_error *error);
/* Releases what was held back. */
bool reader_finish(answer_reader *self, felsic_error *error);

bool reader_may_end(const answer_reader *self);
/* The grammar allows nothing more. */
bool reader_has_ended(const answer_reader *self);

/* Sets the state's text, thinking and calls. */
void reader_publish(const answer_reader *self, felsic_state *state);

#endif
