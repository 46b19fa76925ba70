/* Explains and checks a model without loading its weights. */
#ifndef FELSIC_INSPECT_INSPECT_H
#define FELSIC_INSPECT_INSPECT_H

#include "base/error.h"

/* As felsic_inspect. */
char *inspect_model(const char *path, const felsic_inspection *options, felsic_error *error);

#endif
