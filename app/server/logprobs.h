/* The log-probabilities of an answer's new tokens, as JSON. */
#ifndef FELSIC_SERVER_LOGPROBS_H
#define FELSIC_SERVER_LOGPROBS_H

#include "server/news.h"
#include "server/request.h"

/* A list with an object for each token, as OpenAI's chat and Ollama have it. */
json_object *logprobs_by_token(const request *asked, const news *latest);
/* An object of lists, as OpenAI's completions have it. `offset` counts the tokens' characters. */
json_object *logprobs_by_column(const request *asked, const news *latest, size_t *offset);

#endif
