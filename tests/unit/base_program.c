#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/program.h"
#include "unit.h"

static felsic_error error;
static program_result result;

static bool run(double seconds, const char *const *words) {
    buffer_free(&result.output);
    int input = open("/dev/null", O_RDONLY);
    program_call call = {words, input, seconds, .output_bytes = 1000, .memory_bytes = 1 << 30};
    bool ran = program_run(&call, &result, &error);
    close(input);
    return ran;
}

static void arguments_reach_it_as_they_are(void **state) {
    (void)state;
    assert_true(run(60, (const char *[]){"printf", "%s", "$HOME; *", NULL}));
    assert_string_equal(result.output.data, "$HOME; *");
    assert_true(run(60, (const char *[]){"sh", "-c", "echo why >&2; exit 3", NULL}));
    assert_string_equal(result.errors, "why\n");
    assert_int_equal(result.status, 3);
}

static void it_is_ended_at_its_bounds(void **state) {
    (void)state;
    assert_false(run(0.05, (const char *[]){"sleep", "600", NULL}));
    assert_string_equal(error.message, "sleep took over 0.05 seconds");
    assert_false(run(60, (const char *[]){"yes", NULL}));
    assert_string_equal(error.message, "yes wrote over 1000 bytes");
    assert_false(run(60, (const char *[]){"sh", "-c", "kill -9 $$", NULL}));
    assert_string_equal(error.message, "sh was ended by signal 9");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arguments_reach_it_as_they_are),
        cmocka_unit_test(it_is_ended_at_its_bounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
