#include <string.h>

#include "base/json.h"
#include "base/numbers.h"
#include "unit.h"

static void escapes_are_read_as_python_reads_them(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"[\"\\ud83d\\ude00\"]", "\U0001F600"},
        {"[\"a\\uD876\\uDC00\\ud877\\udfff\\n\"]", "a\U0002D800\U0002DFFF\n"},
        {"[\"\\\\ud876\\\\udc00 \\u00e9\\u20ac\"]", "\\ud876\\udc00 \u00e9\u20ac"},
        {"[\"\\\\\\ud876\\udc00\"]", "\\\U0002D800"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        felsic_error error;
        json_object *list = json_parse(cases[i][0], strlen(cases[i][0]), json_type_array, &error);
        assert_non_null(list);
        assert_string_equal(json_object_get_string(json_object_array_get_idx(list, 0)),
                            cases[i][1]);
        json_object_put(list);
    }
}

static void bad_json_names_its_fault(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"", "cut short"}, {"[1, 2", "cut short"}, {"[] []", "after the value"}, {"{}", "array"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        felsic_error error;
        assert_null(json_parse(cases[i][0], strlen(cases[i][0]), json_type_array, &error));
        assert_non_null(strstr(error.message, cases[i][1]));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(escapes_are_read_as_python_reads_them),
        cmocka_unit_test(bad_json_names_its_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
