/* cmocka, after the headers that it expects. */
#ifndef FELSIC_TESTS_UNIT_UNIT_H
#define FELSIC_TESTS_UNIT_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#endif
