/* Every path that the server answers, and their handlers. */
#ifndef FELSIC_SERVER_ROUTES_H
#define FELSIC_SERVER_ROUTES_H

#include "server/exchange.h"

/* The path's route, whatever method that takes; or NULL. */
const route *find_route(const char *method, const char *path);
bool route_takes(const route *self, const char *method);
/* For the log and the metrics. `self` may be NULL. */
const char *route_name(const route *self);

/* generate.c */
void handle_generation(exchange *self, const fields *body);
void handle_image_plan(exchange *self, const fields *body);
/* catalog.c */
void handle_openai_models(exchange *self, const fields *body);
void handle_openai_model(exchange *self, const fields *body);
void handle_ollama_models(exchange *self, const fields *body);
void handle_ollama_show(exchange *self, const fields *body);
void handle_ollama_version(exchange *self, const fields *body);
/* metrics.c */
void handle_metrics(exchange *self, const fields *body);

#endif
