/* The endpoints that generate. Each API has one file that reads and one that writes. */
#ifndef FELSIC_SERVER_DIALECTS_H
#define FELSIC_SERVER_DIALECTS_H

#include "server/reply.h"

extern const dialect OPENAI_CHAT, OPENAI_COMPLETION, OLLAMA_CHAT, OLLAMA_GENERATE;

void openai_read_chat(request *into, const fields *body);
void openai_read_completion(request *into, const fields *body);
void ollama_read_chat(request *into, const fields *body);
void ollama_read_generate(request *into, const fields *body);

#endif
