#include "server/body.h"

#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "console.h"
#include "input.h"
#include "server/bounds.h"

enum { ESCAPE_LENGTH = 6, SURROGATES = 0x400 };

/* Which of the surrogates from `first` on the escape at `text` is, or -1. */
static int surrogate_at(const char *text, int first) {
    if (text[0] != '\\' || text[1] != 'u' || strnlen(text, ESCAPE_LENGTH) < ESCAPE_LENGTH)
        return -1;
    char digits[5] = {0};
    long index = strtol(memcpy(digits, text + 2, 4), NULL, 16) - first;
    return index >= 0 && index < SURROGATES ? (int)index : -1;
}

/* Counts the values, about, before json-c makes them. It also spells out escaped surrogate pairs,
 * some of which json-c 0.16 would turn into U+FFFD. */
static size_t survey(bytes *body) {
    size_t values = 0;
    bool quoted = false;
    char *out = body->data;
    for (const char *in = body->data, *end = in + body->length; in < end;) {
        int high = surrogate_at(in, 0xd800);
        int low = high < 0 ? -1 : surrogate_at(in + ESCAPE_LENGTH, 0xdc00);
        if (low >= 0) {
            out += utf8proc_encode_char(0x10000 + high * SURROGATES + low, (utf8proc_uint8_t *)out);
            in += (ptrdiff_t)2 * ESCAPE_LENGTH;
            continue;
        }
        quoted ^= *in == '"';
        values += !quoted && (*in == ',' || *in == '[' || *in == '{');
        /* json-c lets keys in single quotes through, and they would upset the count. */
        if (!quoted && *in == '\'') return 0;
        if (*in == '\\' && in + 1 < end) *out++ = *in++;
        *out++ = *in++;
    }
    *out = '\0';
    body->length = (size_t)(out - body->data);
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
    else if (parsed.fault != json_tokener_success || parsed.end < length)
        refuse(trouble, 400, NULL, "invalid JSON at byte %zu: %s", parsed.end,
               parsed.fault ? json_tokener_error_desc(parsed.fault) : "text after the value");
    else if (!json_object_is_type(parsed.value, json_type_object))
        refuse(trouble, 400, NULL, "the body must be a JSON object");
    else
        return parsed.value;
    json_object_put(parsed.value);
    return NULL;
}

json_object *parse_body(bytes *body, problem *trouble) {
    static const char BYTE_ORDER_MARK[] = "\xef\xbb\xbf";
    felsic_error error;
    if (!require_utf8("the body", body->data, body->length, &error)) {
        refuse_as_library(trouble, &error);
        return NULL;
    }
    size_t values = body->length ? survey(body) : 0;
    if (values == 0) {
        refuse(trouble, 400, NULL, "the body must be a JSON object, with strings in double quotes");
        return NULL;
    }
    if (values > MAX_JSON_VALUES) {
        refuse(trouble, 400, NULL, "the JSON has over %d values", MAX_JSON_VALUES);
        return NULL;
    }
    size_t start = strncmp(body->data, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0;
    return parse(body->data + start, body->length - start, trouble);
}
