#include "batch/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "console.h"

json_object *parse_line(const char *line) {
    enum { DEEPER_THAN_ANY = 128 };
    parsed_json parsed = parse_json(line, strlen(line), DEEPER_THAN_ANY, 0);
    return parsed.lacks_memory ? must(NULL) : parsed.value;
}

static bool file_failed(const journal *self, felsic_error *error) {
    return fail(error, "%s: %s", self->name, strerror(errno));
}

/* Some network file systems have no locks, and go without. */
static bool is_taken(FILE *file) {
    return flock(fileno(file), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

static bool is_same_file(const struct stat *a, int descriptor) {
    struct stat b;
    return fstat(descriptor, &b) == 0 && a->st_dev == b.st_dev && a->st_ino == b.st_ino;
}

bool journal_open(journal *self, const char *name, felsic_error *error) {
    *self = (journal){.name = name};
    struct stat status;
    bool exists = stat(name, &status) == 0;
    bool is_stdout = strcmp(name, "-") == 0 || strcmp(name, "/dev/stdout") == 0;
    if (is_stdout || (exists && !S_ISREG(status.st_mode))) {
        self->stream = is_stdout ? stdout : fopen(name, "we");
        return (self->stream && (self->file = tmpfile())) || file_failed(self, error);
    }
    if (!(self->file = fopen(name, "a+e")) || !realpath(name, self->path.text))
        return file_failed(self, error);
    /* Another run may also have replaced the file between the opening and the lock. */
    if (is_taken(self->file) || stat(name, &status) != 0 ||
        !is_same_file(&status, fileno(self->file)))
        return fail(error, "%s: another batch is writing to it", name);
    self->is_new = !exists;
    return true;
}

void journal_close(journal *self) {
    struct stat status;
    if (self->is_new && stat(self->path.text, &status) == 0 && status.st_size == 0)
        unlink(self->path.text);
    if (self->file) fclose(self->file);
    if (self->stream && self->stream != stdout) fclose(self->stream);
    free(self->offsets);
    free(self->line);
}

/* Without its line break or a byte-order mark; NULL at the end. */
static char *next_line(journal *self, bool *is_whole) {
    ssize_t length = getline(&self->line, &self->line_room, self->file);
    if (length <= 0 || ferror(self->file)) return NULL;
    *is_whole = self->line[length - 1] == '\n';
    /* So that a binary file does not pass for blank lines. */
    for (ssize_t i = 0; i < length; i++)
        if (!self->line[i]) self->line[i] = '?';
    while (length > 0 && strchr("\r\n", self->line[length - 1])) self->line[--length] = '\0';
    return self->line + (strncmp(self->line, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
}

static const char *read_at(journal *self, off_t offset) {
    bool is_whole;
    return fseeko(self->file, offset, SEEK_SET) == 0 ? next_line(self, &is_whole) : NULL;
}

static bool copy_records(journal *self, FILE *to) {
    struct stat status;
    if (fstat(fileno(self->file), &status) == 0) fchmod(fileno(to), status.st_mode & 0777);
    for (size_t i = 0; i < self->other_count + self->item_count; i++) {
        if (self->offsets[i] < 0) continue;
        const char *record = read_at(self, self->offsets[i]);
        self->offsets[i] = ftello(to);
        if (!record || fprintf(to, "%s\n", record) < 0) return false;
    }
    return fflush(to) == 0 && fsync(fileno(to)) == 0;
}

static path_name draft_of(const journal *self) {
    return format_path("%s.partial", self->path.text);
}

static bool rewrite(journal *self, felsic_error *error) {
    path_name draft = draft_of(self);
    FILE *fresh = fopen(draft.text, "w+xe");
    if (!fresh) return fail(error, "%s.partial: %s", self->name, strerror(errno));
    bool replaced = (!is_taken(fresh) && copy_records(self, fresh) &&
                     rename(draft.text, self->path.text) == 0) ||
                    file_failed(self, error);
    if (!replaced) unlink(draft.text);
    fclose(replaced ? self->file : fresh);
    if (replaced) self->file = fresh;
    return replaced;
}

/* Any other text is somebody's file, and is not to be dropped. */
static bool is_torn_record(const char *line, bool follows_records) {
    static const char START[] = "{\"input\":";
    json_object *whole = parse_line(line);
    json_object_put(whole);
    size_t length = strlen(line);
    return !whole && (follows_records ||
                      strncmp(line, START, length < strlen(START) ? length : strlen(START)) == 0);
}

static void keep_other(journal *self, off_t offset) {
    size_t count = self->item_count + ++self->other_count;
    self->offsets = must(realloc(self->offsets, count * sizeof *self->offsets));
    off_t *place = self->offsets + self->other_count - 1;
    memmove(place + 1, place, self->item_count * sizeof *place);
    *place = offset;
}

bool journal_resume(journal *self, const felsic_batch *batch, const felsic_inputs *inputs,
                    felsic_error *error) {
    self->item_count = (size_t)felsic_inputs_count(inputs);
    self->offsets = must(malloc((self->item_count + 1) * sizeof *self->offsets));
    for (size_t i = 0; i < self->item_count; i++) self->offsets[i] = -1;
    if (self->stream) return true;
    rewind(self->file);
    bool tidy = true, has_records = false, is_whole;
    off_t offset = 0;
    const char *line;
    for (long number = 1; (line = next_line(self, &is_whole)); number++) {
        int index = FELSIC_RECORD_STALE;
        felsic_error cause;
        if (*line && (is_whole || !is_torn_record(line, has_records)) &&
            !felsic_batch_review(batch, inputs, line, &index, &cause))
            return fail(error, "%s, line %ld: %.400s; write to another file, or remove this one",
                        self->name, number, cause.message);
        has_records |= *line != '\0';
        bool settles = index >= 0 && !journal_has(self, index);
        if (settles) self->offsets[self->other_count + index] = offset;
        if (index == FELSIC_RECORD_OTHER) keep_other(self, offset);
        tidy &= is_whole && (settles || index == FELSIC_RECORD_OTHER);
        offset = ftello(self->file);
    }
    /* Not ferror(), which getline() may leave unset when memory runs out. */
    if (!feof(self->file)) return file_failed(self, error);
    unlink(draft_of(self).text);
    return tidy || rewrite(self, error);
}

bool journal_has(const journal *self, int index) {
    return self->offsets[self->other_count + index] >= 0;
}

const char *journal_read(journal *self, int index, felsic_error *error) {
    const char *record = read_at(self, self->offsets[self->other_count + index]);
    if (!record) file_failed(self, error);
    return record;
}

static bool write_line(FILE *file, const char *record) {
    return fprintf(file, "%s\n", record) >= 0 && fflush(file) == 0;
}

bool journal_append(journal *self, int index, const char *record, felsic_error *error) {
    if (fseeko(self->file, 0, SEEK_END) != 0) return file_failed(self, error);
    self->offsets[self->other_count + index] = ftello(self->file);
    if (!write_line(self->file, record)) return file_failed(self, error);
    if (self->stream == stdout) {
        puts(record);
        return flush_output(error);
    }
    return (self->stream ? write_line(self->stream, record) : fsync(fileno(self->file)) == 0) ||
           file_failed(self, error);
}

bool journal_sort(journal *self, felsic_error *error) {
    bool in_order = true;
    for (size_t i = 1; i < self->other_count + self->item_count; i++)
        in_order &= self->offsets[i - 1] < self->offsets[i];
    return in_order || self->stream || rewrite(self, error);
}
