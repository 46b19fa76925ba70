/* felsic tokenize: a text's token ids. */
#include <stdio.h>
#include <stdlib.h>

#include "commands.h"
#include "hub/hub.h"
#include "input.h"

/* As a tree of JSON, they would take many times the memory of the text. */
static void print_ids(const int32_t *ids, size_t count, bool as_json) {
    fputs(as_json ? "{\"ids\":[" : "", stdout);
    for (size_t i = 0; i < count; i++) printf(i == 0 ? "%d" : as_json ? ",%d" : " %d", ids[i]);
    puts(as_json ? "]}" : "");
}

static bool tokenize_text(const arguments *args, const input_bytes *text, felsic_error *error) {
    path_name folder;
    if (!hub_resolve(args->model, HUB_TOKENIZER, &folder, error)) return false;
    felsic_tokenizer *tokenizer = felsic_tokenizer_open(folder.text, error);
    int32_t *ids = NULL;
    size_t count = 0;
    bool succeeded =
        tokenizer && felsic_tokenize(tokenizer, text->data, text->length, &ids, &count, error);
    felsic_tokenizer_free(tokenizer);
    if (!succeeded) return false;
    print_ids(ids, count, args->json);
    free(ids);
    return true;
}

bool tokenize_command(const arguments *args, felsic_error *error) {
    input_bytes text;
    bool succeeded = read_text(args->operand ? args->operand : "-", &text, error) &&
                     tokenize_text(args, &text, error);
    free(text.data);
    return succeeded;
}
