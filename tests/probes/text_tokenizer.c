/* probe_text_tokenizer FOLDER: answers each JSON object on stdin with one line of JSON.
 *
 *   {"hex": BYTES, "untrusted": FLAGS, "add_special_tokens": BOOL}   the ids; FLAGS is hex too
 *   {"ids": [...], "skip_special_tokens": BOOL}                      the text, through a stream
 *   {"added": TEXT}                                                  [its id, the tokenizer's size]
 *
 * A failure gives {"status": N, "error": MESSAGE}. */
#include <stdio.h>
#include <stdlib.h>

#include "base/json.h"
#include "text/stream.h"
#include "text/tokenizer.h"

static bool flag(const json_object *request, const char *key) {
    return json_object_get_boolean(json_member(request, key));
}

static buffer from_hex(const char *hex) {
    buffer bytes = {0};
    for (; hex && hex[0] && hex[1]; hex += 2) {
        char byte = (char)strtol((char[]){hex[0], hex[1], '\0'}, NULL, 16);
        buffer_append(&bytes, &byte, 1);
    }
    return bytes;
}

static void print_json(json_object *value) {
    puts(json_object_to_json_string(value));
    json_object_put(value);
}

static void print_error(const felsic_error *error) {
    json_object *reply = json_object_new_object();
    json_object_object_add(reply, "status", json_object_new_int((int)error->status));
    json_object_object_add(reply, "error", json_object_new_string(error->message));
    print_json(reply);
}

static bool encode(const felsic_tokenizer *tokenizer, const json_object *request,
                   felsic_error *error) {
    buffer text = from_hex(json_string_member(request, "hex"));
    buffer untrusted = from_hex(json_string_member(request, "untrusted"));
    buffer ids = {0};
    tokenizer_input input = {text.data, text.length, untrusted.data,
                             flag(request, "add_special_tokens")};
    bool encoded = tokenizer_encode(tokenizer, &input, &ids, error);
    if (encoded) {
        putchar('[');
        for (size_t i = 0; i < ids.length / sizeof(int32_t); i++)
            printf(i ? ",%d" : "%d", ((const int32_t *)ids.data)[i]);
        puts("]");
    }
    buffer_free(&text);
    buffer_free(&untrusted);
    buffer_free(&ids);
    return encoded;
}

static bool decode(const felsic_tokenizer *tokenizer, const json_object *request,
                   felsic_error *error) {
    const json_object *ids = json_member(request, "ids");
    bool skip_special = flag(request, "skip_special_tokens");
    text_stream stream = {0};
    bool decoded = text_stream_reset(&stream, NULL, 0, error), opening = true;
    for (size_t i = 0; decoded && i < json_list_length(ids); i++) {
        int32_t id = json_object_get_int(json_object_array_get_idx(ids, i));
        token_piece piece = tokenizer_piece(tokenizer, id);
        if (!piece.length || (piece.special && skip_special)) continue;
        if (opening) piece = tokenizer_opening_piece(tokenizer, id);
        opening = false;
        decoded = text_stream_push(&stream, piece.bytes, piece.length, error);
    }
    decoded = decoded && text_stream_finish(&stream, error);
    if (decoded) print_json(json_object_new_string_len(stream.text.data, (int)stream.ready));
    text_stream_free(&stream);
    return decoded;
}

static bool answer(const felsic_tokenizer *tokenizer, const json_object *request,
                   felsic_error *error) {
    if (json_member(request, "hex")) return encode(tokenizer, request, error);
    const char *added = json_string_member(request, "added");
    if (!added) return decode(tokenizer, request, error);
    printf("[%d,%d]\n", tokenizer_added_token(tokenizer, added), tokenizer_size(tokenizer));
    return true;
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    felsic_error error;
    felsic_tokenizer *tokenizer = tokenizer_load(argv[1], &error);
    if (!tokenizer) {
        print_error(&error);
        return 0;
    }
    char *line = NULL;
    size_t capacity = 0;
    for (ssize_t length; (length = getline(&line, &capacity, stdin)) > 0;) {
        json_object *request = json_parse(line, (size_t)length, json_type_object, &error);
        if (!request || !answer(tokenizer, request, &error)) print_error(&error);
        json_object_put(request);
    }
    free(line);
    tokenizer_free(tokenizer);
    return 0;
}
