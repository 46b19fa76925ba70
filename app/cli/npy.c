#include "npy.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HEADER_BYTES = 128, PREAMBLE_BYTES = 10 };

static path_name unfinished; /* empty when there is no such file */

static void remove_and_end(int number) {
    unlink(unfinished.text);
    signal(number, SIG_DFL);
    raise(number);
}

static void remove_on_signals(void) {
    static const int ENDINGS[] = {SIGHUP, SIGINT, SIGTERM};
    for (size_t i = 0; i < COUNT_OF(ENDINGS); i++)
        if (signal(ENDINGS[i], remove_and_end) == SIG_IGN) signal(ENDINGS[i], SIG_IGN);
}

static bool write_failed(const npy_file *self, felsic_error *error) {
    return fail(error, "cannot write %s: %s", self->path, strerror(errno));
}

bool npy_create(npy_file *self, const char *path, felsic_error *error) {
    struct stat status;
    /* A pipe or a device is written in place, since a rename would replace it. */
    bool in_place = !*path || (stat(path, &status) == 0 && !S_ISREG(status.st_mode));
    if (!in_place) {
        unfinished = format_path("%s.%d.partial", path, (int)getpid());
        remove_on_signals();
    }
    *self = (npy_file){path, fopen(in_place ? path : unfinished.text, "wb")};
    return self->stream || write_failed(self, error);
}

bool npy_write_shape(npy_file *self, int rows, int columns, felsic_error *error) {
    char layout[HEADER_BYTES];
    snprintf(layout, sizeof layout, "{'descr': '<f4', 'fortran_order': False, 'shape': (%d, %d), }",
             rows, columns);
    int length = HEADER_BYTES - PREAMBLE_BYTES;
    return fprintf(self->stream, "\x93NUMPY%c%c%c%c%-*s\n", 1, 0, length, 0, length - 1, layout) >
               0 ||
           write_failed(self, error);
}

bool npy_append(npy_file *self, const float *values, size_t count, felsic_error *error) {
    return fwrite(values, sizeof *values, count, self->stream) == count ||
           write_failed(self, error);
}

bool npy_finish(npy_file *self, felsic_error *error) {
    bool closed = fclose(self->stream) == 0;
    self->stream = NULL;
    if (!closed || (unfinished.text[0] && rename(unfinished.text, self->path) != 0))
        return write_failed(self, error);
    unfinished.text[0] = '\0';
    return true;
}

void npy_discard(npy_file *self) {
    if (self->stream) fclose(self->stream);
    if (unfinished.text[0]) unlink(unfinished.text);
}
