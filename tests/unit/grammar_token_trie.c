#include <string.h>

#include "text/grammar/reader.h"
#include "text/grammar/token_trie.h"
#include "unit.h"

static const char LETTERS[] = "ae>\"\\\n\xc3\xa9";
enum { BASE = sizeof LETTERS - 1, LONGEST = 4, MOST_TOKENS = 2000 };

static char spellings[MOST_TOKENS][LONGEST];
static trie_token tokens[MOST_TOKENS];

/* Texts of those letters. Few have one that is not plain, so that whole branches have none. */
static int make_vocabulary(void) {
    int count = 0;
    for (int length = 1, texts = BASE; length <= LONGEST; length++, texts *= BASE)
        for (int text = 0; text < texts; text++) {
            bool plain = true;
            for (int i = 0, rest = text; i < length; i++, rest /= BASE)
                plain &= is_plain_byte(spellings[count][i] = LETTERS[rest % BASE]);
            if (mix_bits(text + texts) % 16 >= (plain ? 12 : 1)) continue;
            tokens[count] = (trie_token){spellings[count], length, count};
            count++;
        }
    return count;
}

static void check_along(const char *template, felsic_rules rules, const char *text) {
    felsic_error error;
    token_trie trie;
    int count = make_vocabulary();
    assert_true(token_trie_build(&trie, tokens, count, &error));
    dialect speech = dialect_of_template(template);
    felsic_grammar *grammar = grammar_create(&speech, &rules, &error);
    assert_non_null(grammar);
    answer_reader reader = {0};
    assert_true(reader_reset(&reader, grammar, THINKING_UNASKED, &(felsic_request){0}, &error));
    float scores[MOST_TOKENS];
    for (int id = 0; id < count; id++) scores[id] = (float)id + 1;

    for (matcher *at = &reader.matcher; *text; text++) {
        float masked[MOST_TOKENS] = {0};
        token_trie_mask(&trie, at, scores, masked);
        for (const trie_token *each = tokens; each < tokens + count; each++) {
            bool allowed = matcher_follow(at, at->current, each->bytes, each->length) != STATE_DEAD;
            assert_int_equal(masked[each->id], allowed ? each->id + 1 : 0);
        }
        assert_true(reader_push(&reader, text, 1, &error));
    }
    reader_free(&reader);
    grammar_free(grammar);
    token_trie_free(&trie);
}

static void a_mask_allows_the_tokens_that_can_be_followed(void **state) {
    (void)state;
    check_along("", (felsic_rules){.schema = "{}"}, "{\"a\": [\"e\\n\xc3\xa9\"]}");
    check_along("", (felsic_rules){.schema = "{\"maxLength\": 6}"}, "\"ae\\\"ae>\"");
    check_along("", (felsic_rules){.schema = "{\"pattern\": \"^.{1,3}e.{2}a$\"}"}, "\"aeeaea\"");
}

static void a_mask_keeps_a_forbidden_marker_out_of_free_text(void **state) {
    (void)state;
    felsic_rules rules = {.tools = "[{\"name\": \"f\"}]", .tool_choice = FELSIC_TOOLS_NONE};
    check_along("<tool_call> </tool_call>", rules, "a <tool_calla");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mask_allows_the_tokens_that_can_be_followed),
        cmocka_unit_test(a_mask_keeps_a_forbidden_marker_out_of_free_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
