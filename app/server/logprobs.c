#include "server/logprobs.h"

#include <math.h>

#include "server/writing.h"

static felsic_token_value chosen_at(const news *latest, size_t place) {
    return (felsic_token_value){((const int32_t *)latest->tokens.data)[place],
                                ((const float *)latest->logprobs.data)[place]};
}

static felsic_token_value top_at(const request *asked, const news *latest, size_t place, int rank) {
    const felsic_token_value *all = (const felsic_token_value *)latest->top_logprobs.data;
    return all[place * (size_t)asked->answer.top_logprobs + (size_t)rank];
}

/* JSON has no infinity, and this is what OpenAI writes for it. */
static json_object *logprob_json(felsic_token_value entry) {
    return must(json_object_new_double(fmaxf(entry.value, -9999)));
}

static json_object *token_json(const request *asked, felsic_token_value entry) {
    size_t length;
    const char *text = felsic_model_token_bytes(asked->model->model, entry.token, &length);
    return legible_json(text, length);
}

static json_object *entry_json(const request *asked, felsic_token_value entry) {
    json_object *object = new_object();
    put_value(object, "token", token_json(asked, entry));
    put_value(object, "logprob", logprob_json(entry));
    json_object *codes = put_list(object, "bytes");
    size_t length;
    const char *text = felsic_model_token_bytes(asked->model->model, entry.token, &length);
    for (size_t i = 0; i < length; i++)
        append_value(codes, json_object_new_int((unsigned char)text[i]));
    return object;
}

/* As a tree, a long answer's entries would take many times the memory of their text. */
static void append_as_text(json_object *list, json_object *value) {
    append_value(list, verbatim_json(compact_json(value)));
    json_object_put(value);
}

json_object *logprobs_by_token(const request *asked, const news *latest) {
    json_object *list = new_list();
    for (size_t place = 0; place < news_logprob_count(latest); place++) {
        json_object *entry = entry_json(asked, chosen_at(latest, place));
        json_object *top = put_list(entry, "top_logprobs");
        for (int rank = 0; rank < asked->answer.top_logprobs; rank++)
            append_value(top, entry_json(asked, top_at(asked, latest, place, rank)));
        append_as_text(list, entry);
    }
    return list;
}

static size_t count_characters(const request *asked, felsic_token_value entry) {
    size_t length, count = 0;
    const char *text = felsic_model_token_bytes(asked->model->model, entry.token, &length);
    for (size_t i = 0; i < length; i++) count += (text[i] & 0xc0) != 0x80;
    return count;
}

static void put_by_token(json_object *object, const request *asked, felsic_token_value entry) {
    json_object *token = token_json(asked, entry);
    put_value(object, json_object_get_string(token), logprob_json(entry));
    json_object_put(token);
}

json_object *logprobs_by_column(const request *asked, const news *latest, size_t *offset) {
    json_object *columns = new_object();
    json_object *tokens = put_list(columns, "tokens");
    json_object *values = put_list(columns, "token_logprobs");
    json_object *tops = put_list(columns, "top_logprobs");
    json_object *offsets = put_list(columns, "text_offset");
    for (size_t place = 0; place < news_logprob_count(latest); place++) {
        felsic_token_value chosen = chosen_at(latest, place);
        append_value(tokens, token_json(asked, chosen));
        append_value(values, logprob_json(chosen));
        append_value(offsets, json_object_new_uint64(*offset));
        *offset += count_characters(asked, chosen);
        json_object *top = new_object();
        for (int rank = 0; rank < asked->answer.top_logprobs; rank++)
            put_by_token(top, asked, top_at(asked, latest, place, rank));
        put_by_token(top, asked, chosen);
        append_as_text(tops, top);
    }
    return columns;
}
