/* Each line of stdin is rules as answers.h takes them, with "template", "start", "stop", "texts"
 * and "walks". Each answer is a line: {"status", "error"}, or a list of what the reader made of
 * each text, and then of as many random walks through the grammar. */
#include <stdlib.h>
#include <string.h>

#include "answers.h"
#include "text/grammar/reader.h"

enum { LEISURELY_BYTES = 60, LONGEST_WALK = 4000 };

static felsic_error error;

static int draw(uint64_t *seed, int count) {
    return (int)(mix_bits(++*seed) % count);
}

/* Gives each state that may follow the same chance, however many bytes lead to it. */
static int random_byte(matcher *grammar, uint64_t *seed) {
    state_id states[256], ways[256];
    int way_count = 0;
    for (int byte = 0; byte < 256; byte++) {
        states[byte] = ways[way_count] = matcher_step(grammar, grammar->current, byte);
        int first = 0;
        while (ways[first] != states[byte]) first++;
        way_count += first == way_count && states[byte] != STATE_DEAD;
    }
    if (way_count == 0) return -1;
    state_id chosen = ways[draw(seed, way_count)];
    for (;;) {
        int byte = draw(seed, 256);
        if (states[byte] == chosen) return byte;
    }
}

/* A long walk heads for the exits. */
static const char *closing_text(matcher *grammar, uint64_t *seed) {
    static const char *const closers[] = {"\n</parameter>", "</function>", "}", "]", "\"", ">\n"};
    for (size_t i = 0; i < COUNT_OF(closers); i++)
        if (matcher_follow(grammar, grammar->current, closers[i], strlen(closers[i])) !=
                STATE_DEAD &&
            draw(seed, 8))
            return closers[i];
    return NULL;
}

static bool walk(answer_reader *reader, uint64_t seed) {
    for (int length = 0; length < LONGEST_WALK; length++) {
        if (reader_may_end(reader) && (reader_has_ended(reader) || draw(&seed, 4) == 0)) break;
        const char *closer = draw(&seed, LEISURELY_BYTES * 4) < length
                                 ? closing_text(&reader->matcher, &seed)
                                 : NULL;
        int byte = closer ? 0 : random_byte(&reader->matcher, &seed);
        if (byte < 0) return false;
        if (!reader_push(reader, closer ? closer : &(char){(char)byte}, closer ? strlen(closer) : 1,
                         &error))
            return false;
    }
    return true;
}

static bool read_text(answer_reader *reader, json_object *text) {
    const char *bytes = json_object_get_string(text);
    for (int i = 0; i < json_object_get_string_len(text); i++)
        if (!reader_push(reader, bytes + i, 1, &error)) return false;
    return true;
}

static void print_results(const felsic_grammar *grammar, const json_object *given) {
    const char *stop = json_string_member(given, "stop");
    felsic_request request = {.stop = &stop, .stop_count = stop != NULL};
    json_object *texts = json_member(given, "texts");
    size_t text_count = json_list_length(texts);
    answer_reader reader = {0};
    printf("[");
    for (size_t i = 0; i < text_count + json_object_get_int(json_member(given, "walks")); i++) {
        if (!reader_reset(&reader, grammar, json_object_get_int(json_member(given, "start")),
                          &request, &error))
            exit(1);
        bool allowed = i < text_count ? read_text(&reader, json_object_array_get_idx(texts, i))
                                      : walk(&reader, mix_bits(i));
        if (!reader_finish(&reader, &error)) exit(1);
        felsic_state state;
        reader_publish(&reader, &state);
        printf("%s{\"allowed\": %d, \"whole\": %d, ", i ? ", " : "", allowed,
               allowed && reader_may_end(&reader));
        print_parts(&state);
        printf("}");
    }
    printf("]\n");
    reader_free(&reader);
}

int main(void) {
    char *line = NULL;
    size_t capacity = 0;
    for (ssize_t length; (length = getline(&line, &capacity, stdin)) > 0; fflush(stdout)) {
        json_object *given = json_parse(line, length, json_type_object, &error);
        if (!given) exit(1);
        dialect speech = dialect_of_template(json_string_member(given, "template"));
        felsic_rules rules = rules_from(given);
        felsic_grammar *grammar = grammar_create(&speech, &rules, &error);
        if (grammar) {
            print_results(grammar, given);
        } else {
            printf("{\"status\": %d, ", error.status);
            print_string("error", error.message, strlen(error.message));
            printf("}\n");
        }
        grammar_free(grammar);
        json_object_put(given);
    }
    free(line);
    return 0;
}
