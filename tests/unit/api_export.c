#include <stdlib.h>

#include "felsic.h"
#include "unit.h"

static void a_record_without_a_page_leaves_its_cell_empty(void **state) {
    (void)state;
    felsic_error error;
    char *csv = felsic_records_export(
        (const char *[]){"{\"finish_reason\": \"stop\", \"data\": {\"a\": 1}}"}, 1, "csv", &error);
    assert_string_equal(csv, "page,a\n,1\n");
    free(csv);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_record_without_a_page_leaves_its_cell_empty),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
