#include "server/body.h"

#include <string.h>

#include "console.h"
#include "input.h"
#include "server/bounds.h"

/* The quote that ends the string which `text` is inside, or `end`. */
static const char *skip_string(const char *text, const char *end) {
    while (text < end && (text += strcspn(text, "\"\\")) < end && *text != '"')
        text += *text == '\\' && text + 1 < end ? 2 : 1;
    return text;
}

/* About how many values json-c would make; 0 if that cannot be told. */
static size_t count_values(const bytes *body) {
    size_t values = 0;
    for (const char *at = body->data, *end = at + body->length; at < end; at++) {
        /* json-c lets keys in single quotes through, and they would upset the count. */
        if (*at == '\'') return 0;
        values += *at == ',' || *at == '[' || *at == '{';
        if (*at == '"') at = skip_string(at + 1, end);
    }
    return values;
}

static json_object *parse(const char *text, size_t length, problem *trouble) {
    parsed_json parsed = parse_json(text, length, MAX_JSON_DEPTH + 1, JSON_TOKENER_STRICT);
    if (parsed.lacks_memory)
        refuse(trouble, 503, NULL, "not enough memory for the body");
    else if (parsed.fault == json_tokener_error_depth)
        refuse(trouble, 400, NULL, "the JSON is nested over %d deep", MAX_JSON_DEPTH);
    else if (parsed.fault == json_tokener_continue)
        refuse(trouble, 400, NULL, "the JSON is cut short at byte %zu", parsed.end);
    else if (parsed.fault != json_tokener_success || parsed.has_more)
        refuse(trouble, 400, NULL, "invalid JSON at byte %zu: %s", parsed.end,
               parsed.fault ? json_tokener_error_desc(parsed.fault) : "text after the value");
    else if (!json_object_is_type(parsed.value, json_type_object))
        refuse(trouble, 400, NULL, "the body must be a JSON object");
    else
        return parsed.value;
    json_object_put(parsed.value);
    return NULL;
}

json_object *parse_body(const bytes *body, size_t *footprint, problem *trouble) {
    static const char BYTE_ORDER_MARK[] = "\xef\xbb\xbf";
    felsic_error error;
    if (!require_utf8("the body", body->data, body->length, &error)) {
        refuse_as_library(trouble, &error);
        return NULL;
    }
    size_t values = body->length ? count_values(body) : 0;
    if (values == 0) {
        refuse(trouble, 400, NULL, "the body must be a JSON object, with strings in double quotes");
        return NULL;
    }
    if (values > MAX_JSON_VALUES) {
        refuse(trouble, 400, NULL, "the JSON has over %d values", MAX_JSON_VALUES);
        return NULL;
    }
    *footprint = body->length + values * JSON_VALUE_BYTES;
    size_t start = strncmp(body->data, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0;
    return parse(body->data + start, body->length - start, trouble);
}
