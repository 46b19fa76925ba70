/* What an answer has gained since its client was last told. */
#ifndef FELSIC_SERVER_NEWS_H
#define FELSIC_SERVER_NEWS_H

#include "felsic.h"
#include "server/bytes.h"

typedef struct {
    int index;  /* among the answer's calls */
    char *name; /* NULL when earlier news began the call */
    bytes arguments;
} call_news;

typedef struct {
    bytes text, thinking;
    bytes calls;          /* call_news[] */
    bytes tokens;         /* int32_t[] */
    bytes logprobs;       /* float[], if asked for, one for each token but an end token */
    bytes top_logprobs;   /* felsic_token_value[], so many for each token */
    bool ends;            /* the answer ended with this */
    felsic_state state;   /* where it stands, with no pointer that may be followed */
    double first_token_s; /* since the request came */
} news;

/* How much of a sequence's state has become news. */
typedef struct {
    size_t text, thinking, arguments;
    int tokens, calls;
    bool call_begun;
} news_mark;

void news_gather(news *self, news_mark *mark, const felsic_state *state,
                 const felsic_request *asked, bool whole_calls);
/* Moves it into `taken`, whose old content is released. Both then have the state. */
void news_take(news *self, news *taken);
void news_free(news *self);

static inline size_t news_call_count(const news *self) {
    return self->calls.length / sizeof(call_news);
}

static inline call_news *news_call(const news *self, size_t index) {
    return (call_news *)self->calls.data + index;
}

static inline size_t news_token_count(const news *self) {
    return self->tokens.length / sizeof(int32_t);
}

static inline size_t news_logprob_count(const news *self) {
    return self->logprobs.length / sizeof(float);
}

#endif
