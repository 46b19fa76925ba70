#include "base/region.h"
#include "unit.h"

static void a_need_is_rounded_up(void **state) {
    (void)state;
    felsic_error error;
    region huge;
    assert_false(region_allocate(&huge, 1000000000000000001U, "it", &error));
    assert_string_equal(error.message, "not enough memory for it: 1000000000001 MB needed");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_need_is_rounded_up)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
