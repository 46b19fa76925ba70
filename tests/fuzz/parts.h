/* A fuzzer's input as named parts: each is a form feed, its name, a newline and its bytes. */
#ifndef FELSIC_TESTS_FUZZ_PARTS_H
#define FELSIC_TESTS_FUZZ_PARTS_H

#include <stdlib.h>

#include "base/error.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define require(condition) ((condition) ? (void)0 : broken_promise(#condition))
_Noreturn void broken_promise(const char *condition);

/* For after a failure: it must have a status, and a message of one line. */
void require_message(const felsic_error *error);

/* A copy with a NUL after it, for free(). NULL if there is no such part. `length` may be NULL. */
char *part_copy(const uint8_t *data, size_t size, const char *name, size_t *length);

/* A folder that lasts until the program ends. */
const char *scratch_folder(void);
void scratch_write(const char *name, const void *bytes, size_t length);
/* Makes each of `names`, which end with NULL, a file there if it is a part, and no file if not. */
const char *parts_as_files(const uint8_t *data, size_t size, const char *const *names);

#endif
