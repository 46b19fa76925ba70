/* Why a request is refused, or has failed. Only the first problem is kept, so that a reader can go
 * through all of a request's fields and look once at the end. */
#ifndef FELSIC_SERVER_PROBLEM_H
#define FELSIC_SERVER_PROBLEM_H

#include <json-c/json.h>

#include "support.h"

enum { FIELD_NAME_SIZE = 96, STATUS_CLIENT_GONE = 499 };

typedef struct {
    int status;                  /* of HTTP; 0 while all is well */
    const char *code;            /* OpenAI's name for the kind, or NULL */
    char field[FIELD_NAME_SIZE]; /* or empty */
    char message[sizeof((felsic_error){0}.message)];
} problem;

void refuse(problem *self, int status, const char *code, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
/* For what the library refused, or failed at. */
void refuse_as_library(problem *self, const felsic_error *error);

/* The body that tells a client of it. */
json_object *problem_json(const problem *self, bool for_ollama);

#endif
