/* What the probes of a whole model share. Any failure ends the program with its message. */
#ifndef FELSIC_TESTS_PROBES_PROBE_H
#define FELSIC_TESTS_PROBES_PROBE_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "felsic.h"

static felsic_error error;

static void require(bool condition) {
    if (condition) return;
    fprintf(stderr, "%s\n", error.message);
    exit(1);
}

static felsic_model *open_model(const char *folder, const char *precision, felsic_options options) {
    if (strcmp(precision, "f32") == 0) options.precision = FELSIC_F32;
    if (strcmp(precision, "bf16") == 0) options.precision = FELSIC_BF16;
    if (strcmp(precision, "q4") == 0) options.precision = FELSIC_Q4;
    felsic_model *model = felsic_model_open(folder, &options, &error);
    require(model);
    return model;
}

static inline felsic_image *read_image(const char *path) {
    mapped_file file;
    require(file_map(path, &file, &error));
    felsic_image *image = felsic_image_decode(file.data, file.size, path, &error);
    require(image);
    file_unmap(&file);
    return image;
}

#endif
