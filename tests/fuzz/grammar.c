/* Compiles a schema, a pattern or tools; reads a text under them, and then walks on at random. */
#include <string.h>

#include "base/json.h"
#include "parts.h"
#include "text/grammar/reader.h"

enum { WALKED_BYTES = 48 };

/* Some byte may always follow an answer that cannot end. */
static bool take_random_byte(answer_reader *reader, uint64_t seed) {
    felsic_error error;
    for (int i = 0; i < 256; i++) {
        char byte = (char)((seed + (seed >> 8 | 1) * i) & 255);
        if (matcher_step(&reader->matcher, reader->matcher.current, byte) == STATE_DEAD) continue;
        bool taken = reader_push(reader, &byte, 1, &error);
        require(taken || error.status == FELSIC_TOO_LARGE);
        return taken;
    }
    require(reader->matcher.overflowed || reader_may_end(reader));
    return false;
}

static void answer(const felsic_grammar *grammar, const char *text, size_t length, uint64_t seed) {
    felsic_error error;
    answer_reader reader = {0};
    felsic_request request = {.stop = (const char *[]){"ab"}, .stop_count = (int)(seed >> 8 & 1)};
    bool going = reader_reset(&reader, grammar, seed % THINKING_START_COUNT, &request, &error);
    for (size_t i = 0; going && i < length; i++)
        if (matcher_step(&reader.matcher, reader.matcher.current, text[i]) != STATE_DEAD)
            going = reader_push(&reader, text + i, 1, &error);
    for (int i = 0; going && i < WALKED_BYTES; i++)
        going = take_random_byte(&reader, mix_bits(++seed));
    felsic_state state = {0};
    if (reader_finish(&reader, &error)) reader_publish(&reader, &state);
    for (int i = 0; i < state.call_count; i++) require(state.calls[i].name);
    reader_free(&reader);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    size_t length;
    char *text = part_copy(data, size, "text", &length);
    char *schema = part_copy(data, size, "schema", NULL);
    char *tools = part_copy(data, size, "tools", NULL);
    char *source = part_copy(data, size, "template", NULL);
    char *pattern = part_copy(data, size, "pattern", NULL);
    json_object *patterned = json_tokener_parse("{\"type\": \"string\"}");
    if (pattern) json_object_object_add(patterned, "pattern", json_object_new_string(pattern));

    uint64_t seed = mix_bits(size);
    felsic_rules rules = {.schema = pattern ? json_object_to_json_string(patterned) : schema,
                          .tools = tools,
                          .tool_choice = tools ? (seed >> 16) % 3 : FELSIC_TOOLS_AUTO,
                          .single_call = seed >> 24 & 1};
    dialect speech = dialect_of_template(source ? source : "");
    felsic_error error = {0};
    felsic_grammar *grammar = grammar_create(&speech, &rules, &error);
    if (grammar)
        answer(grammar, text, length, seed);
    else
        require_message(&error);
    grammar_free(grammar);
    json_object_put(patterned);
    free(text), free(schema), free(tools), free(source), free(pattern);
    return 0;
}
