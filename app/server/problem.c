#include "server/problem.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "server/bytes.h"
#include "server/writing.h"

void refuse(problem *self, int status, const char *code, const char *format, ...) {
    if (self->status) return;
    *self = (problem){.status = status, .code = code};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(self->message, sizeof self->message, format, arguments);
    va_end(arguments);
}

void refuse_as_library(problem *self, const felsic_error *error) {
    switch (error->status) {
    case FELSIC_BAD_INPUT:
    case FELSIC_UNSUPPORTED:
        refuse(self, 400, NULL, "%s", error->message);
        break;
    case FELSIC_TOO_LARGE:
        /* Agents shorten their history when they see this code. */
        refuse(self, 400, strstr(error->message, "context") ? "context_length_exceeded" : NULL,
               "%s", error->message);
        break;
    default:
        refuse(self, error->status == FELSIC_NO_MEMORY ? 503 : 500, NULL, "%s", error->message);
    }
}

static const char *type_of(int status) {
    if (status >= 500) return "server_error";
    return status == 429 ? "rate_limit_error" : "invalid_request_error";
}

json_object *problem_json(const problem *self, bool for_ollama) {
    json_object *body = new_object();
    /* A quotation from the request may have been cut inside a character. */
    json_object *message = legible_json(self->message, strlen(self->message));
    if (for_ollama) {
        put_value(body, "error", message);
        return body;
    }
    json_object *error = put_object(body, "error");
    put_value(error, "message", message);
    put_string(error, "type", type_of(self->status));
    put_string_or_null(error, "param", *self->field ? self->field : NULL);
    put_string_or_null(error, "code", self->code);
    return body;
}
