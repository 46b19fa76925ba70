#include <string.h>

#include "base/numbers.h"
#include "text/characters.h"
#include "text/stream.h"
#include "unit.h"

#define FFFD "\xEF\xBF\xBD"

typedef struct {
    const char *input;
    const char *stop[2];
    const char *expected;
    bool stopped;
} stream_case;

static const stream_case CASES[] = {
    {"a\u00E9\u20AC\U0001F600", {NULL}, "a\u00E9\u20AC\U0001F600", false},
    /* Cut short, overlong, a surrogate, and past U+10FFFF. */
    {"x\xF0\x9F\x98y\xE2\x82", {NULL}, "x" FFFD "y" FFFD, false},
    {"\xC0\xAF\xE0\x80", {NULL}, FFFD FFFD FFFD FFFD, false},
    {"\xED\xA0\x80", {NULL}, FFFD FFFD FFFD, false},
    {"\xF4\x90\xE2\xC3\xA9", {NULL}, FFFD FFFD FFFD "\u00E9", false},

    {"one END two", {"END"}, "one ", true},
    {"END", {"END"}, "", true},
    {"one EN", {"END"}, "one EN", false},
    {"aaabx", {"aab"}, "a", true},
    {"1 y x", {"x", "y"}, "1 ", true},
    {"\u20AD\u20ACz", {"\u20AC"}, "\u20AD", true},
    /* The string that starts first wins, even if another ends first. */
    {"-abcd", {"bc", "abcd"}, "-", true},
    {"-abcx", {"bc", "abcd"}, "-a", true},
    {"-abc", {"bc", "abcd"}, "-a", true},
};

static void assert_ready_is_prefix(const text_stream *stream, const char *expected) {
    assert_true(stream->ready <= strlen(expected));
    assert_memory_equal(stream->text.data, expected, stream->ready);
    assert_int_equal(characters_valid_length(stream->text.data, stream->ready), stream->ready);
}

/* Bit i of `cuts` ends a push after byte i. */
static void run_case(text_stream *stream, const stream_case *test, unsigned cuts) {
    felsic_error error;
    assert_true(text_stream_reset(stream, test->stop, !!test->stop[0] + !!test->stop[1], &error));
    for (size_t start = 0, i = 0; test->input[i]; i++) {
        if (!(cuts >> i & 1) && test->input[i + 1]) continue;
        assert_true(text_stream_push(stream, test->input + start, i + 1 - start, &error));
        assert_ready_is_prefix(stream, test->expected);
        start = i + 1;
    }
    assert_true(text_stream_finish(stream, &error));
    assert_string_equal(stream->text.data, test->expected);
    assert_int_equal(stream->ready, strlen(test->expected));
    assert_int_equal(stream->stopped, test->stopped);
}

static void every_cut_gives_the_same_text(void **state) {
    (void)state;
    text_stream stream = {0};
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        for (unsigned cuts = 0; cuts < 1U << strlen(CASES[i].input); cuts++)
            run_case(&stream, &CASES[i], cuts);
    text_stream_free(&stream);
}

static void text_is_held_no_longer_than_needed(void **state) {
    (void)state;
    static const struct {
        const char *bytes;
        size_t ready;
    } PUSHES[] = {{"a", 1}, {"EN", 1}, {"E", 3}, {"x\xC3", 5}, {"\xA9", 7}, {"END", 7}};
    text_stream stream = {0};
    felsic_error error;
    char stop[] = "END";
    assert_true(text_stream_reset(&stream, (const char *[]){stop}, 1, &error));
    stop[0] = 'a'; /* the stream has its own copy */
    for (size_t i = 0; i < COUNT_OF(PUSHES); i++) {
        assert_false(stream.stopped);
        assert_true(text_stream_push(&stream, PUSHES[i].bytes, strlen(PUSHES[i].bytes), &error));
        assert_int_equal(stream.ready, PUSHES[i].ready);
    }
    assert_true(stream.stopped);
    text_stream_free(&stream);
}

static void bad_stop_strings_are_refused(void **state) {
    (void)state;
    text_stream stream = {0};
    felsic_error error;
    assert_false(text_stream_reset(&stream, (const char *[]){"a", ""}, 2, &error));
    assert_int_equal(error.status, FELSIC_BAD_INPUT);
    assert_non_null(strstr(error.message, "empty"));
    assert_false(text_stream_reset(&stream, (const char *[]){"\xC3"}, 1, &error));
    assert_non_null(strstr(error.message, "UTF-8"));
    text_stream_free(&stream);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_cut_gives_the_same_text),
        cmocka_unit_test(text_is_held_no_longer_than_needed),
        cmocka_unit_test(bad_stop_strings_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
