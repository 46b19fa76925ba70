#include "api/batch/inputs.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/batch/files.h"
#include "api/batch/line.h"
#include "api/batch/request_line.h"
#include "image/image.h"

static const char WHAT[] = "the list of pages";

enum { FILE_OF_REQUESTS = -2 };

typedef struct {
    const char *members; /* the item, without its page and its closing brace */
    int page;
} entry;

struct felsic_inputs {
    buffer entries;
    arena memory;
    json_object *firsts; /* from each input's name and place to the index of its first entry */
    int passed_over;
};

/* A document or a line of requests, while it is listed. */
typedef struct {
    felsic_inputs *into;
    const char *root, *pages;
    file_path input;
    buffer members;
    struct sha256_ctx hash;
} listing;

static const entry *entries_of(const felsic_inputs *self) {
    return (const entry *)self->entries.data;
}

int felsic_inputs_count(const felsic_inputs *inputs) {
    return (int)(inputs->entries.length / sizeof(entry));
}

static int look_up(const felsic_inputs *self, const char *input) {
    json_object *first = json_member(self->firsts, input);
    if (!first) first = json_member(self->firsts, place_of(input).text);
    return first ? json_object_get_int(first) : -1;
}

static void remember(felsic_inputs *self, const char *input, int first) {
    buffer name = {0};
    append_utf8(&name, input);
    file_path place = place_of(input);
    const char *keys[] = {name.data ? name.data : "", place.text};
    for (size_t i = 0; i < 2; i++) {
        json_object *index = json_object_new_int(first);
        if (!name.failed && index && json_object_object_add(self->firsts, keys[i], index) == 0)
            continue;
        json_object_put(index);
        self->entries.failed = true;
    }
    buffer_free(&name);
}

static void begin(listing *self) {
    buffer_free(&self->members);
    sha256_init(&self->hash);
    file_path place = place_of(self->input.text);
    size_t root = strlen(self->root);
    /* A link to a folder may lead outside the root. */
    const char *name = place.text + (strncmp(place.text, self->root, root) == 0 ? root : 0);
    line_add_string(&self->members, "input", self->input.text);
    line_add_string(&self->members, "name", name + (*name == '/'));
}

static void add_pages(listing *self, const int *pages, int count) {
    felsic_inputs *inputs = self->into;
    int first = felsic_inputs_count(inputs);
    line_add_integer(&self->members, "first", first);
    line_add_integer(&self->members, "count", count);
    const char *members = self->members.failed ? NULL
                                               : arena_copy(&inputs->memory, self->members.data,
                                                            self->members.length);
    inputs->entries.failed |= !members;
    for (int i = 0; i < count; i++)
        buffer_append(&inputs->entries, &(entry){members, pages[i]}, sizeof(entry));
    remember(inputs, self->input.text, first);
}

static void add_failure(listing *self, const char *message) {
    line_add_string(&self->members, "error", message);
    add_pages(self, &(int){1}, 1);
}

static void add_work(listing *self, const int *pages, int count) {
    line_add_string(&self->members, "source", digest_finish(&self->hash).text);
    add_pages(self, pages, count);
}

/* Read and not mapped, so that a large file does not count as the process's memory. */
static bool hash_file(struct sha256_ctx *hash, const char *path, felsic_error *error) {
    FILE *file = fopen(path, "re");
    uint8_t bytes[1 << 16];
    for (size_t count = sizeof bytes; file && count == sizeof bytes;) {
        count = fread(bytes, 1, sizeof bytes, file);
        sha256_update(hash, count, bytes);
    }
    bool ok = (file && !ferror(file)) || failure(error, FELSIC_IO, "%s", strerror(errno));
    if (file) fclose(file);
    return ok;
}

static void add_path(buffer *members, const char *path) {
    buffer escaped = {0};
    for (; *path; path++)
        buffer_append(&escaped, *path == '%' ? "%25" : path, *path == '%' ? 3 : 1);
    members->failed |= escaped.failed;
    line_add_text(members, "path", escaped.data, escaped.length);
    buffer_free(&escaped);
}

file_path item_path(const json_object *item) {
    file_path path = {0};
    const char *at = json_string_member(item, "path");
    for (size_t length = 0; at && *at && length + 1 < sizeof path.text; length++) {
        bool escaped = at[0] == '%' && at[1] && at[2];
        path.text[length] = (char)(escaped ? strtol((char[]){at[1], at[2], 0}, NULL, 16) : *at);
        at += escaped ? 3 : 1;
    }
    return path;
}

static void list_document(listing *self, const char *path, const char *pages) {
    felsic_error error;
    felsic_document *document = felsic_document_open(path, pages, &error);
    if (document && hash_file(&self->hash, path, &error)) {
        int count;
        const int *numbers = felsic_document_pages(document, &count);
        add_path(&self->members, place_of(path).text);
        add_work(self, numbers, count);
    } else {
        add_failure(self, error_after(&error, path));
    }
    felsic_document_free(document);
}

static void list_request(listing *self, const char *list, json_object *request) {
    json_object *file = json_member(request, "input"), *pages = json_member(request, "pages");
    if (!file) file = json_member(request, "image");
    line_add_value(&self->members, "file", file);
    line_add_value(&self->members, "request", request);
    if (!file) {
        add_work(self, &(int){1}, 1);
        return;
    }
    const char *name = json_object_get_string(file);
    file_path folder = place_of(list);
    *strrchr(folder.text, '/') = '\0';
    list_document(self, *name == '/' ? name : path_join(folder.text, name).text,
                  pages ? json_object_get_string(pages) : self->pages);
}

static void list_line(listing *self, const char *list, passage line) {
    felsic_error error;
    json_object *request = request_line_parse(line, &error);
    sha256_update(&self->hash, passage_length(line), (const uint8_t *)line.start);
    line_add_value(&self->members, "id", request_line_id(request));
    if (request && request_line_check(request, &error))
        list_request(self, list, request);
    else
        add_failure(self, error.message);
    json_object_put(request);
}

static void list_requests(listing *self, const char *path) {
    felsic_error error;
    mapped_file file;
    if (!file_map(path, &file, &error)) {
        add_failure(self, error_after(&error, path));
    } else if (memchr(file.data, '\0', file.size < 4 ? file.size : 4)) {
        add_failure(self, "this is UTF-16; save it as UTF-8");
    } else {
        remember(self->into, path, FILE_OF_REQUESTS);
        passage rest = {file.data + file_bom_length(&file), file.data + file.size};
        for (int number = 1; rest.start < rest.end; number++) {
            passage line = passage_next_line(&rest);
            if (line.start == line.end) continue;
            snprintf(self->input.text, sizeof self->input.text, "%s:%d", path, number);
            begin(self);
            list_line(self, path, line);
        }
    }
    file_unmap(&file);
}

static bool looks_like_json(const char *path) {
    mapped_file file;
    if (!file_map(path, &file, &(felsic_error){0})) return false;
    size_t start = file_bom_length(&file);
    bool is_json = start < file.size && (file.data[start] == '{' || file.data[start] == '[') &&
                   image_file_kind((const uint8_t *)file.data, file.size) == FILE_UNKNOWN;
    file_unmap(&file);
    return is_json;
}

static void list_file(listing *self, found_file file) {
    if (look_up(self->into, file.path) != -1) return;
    snprintf(self->input.text, sizeof self->input.text, "%s", file.path);
    begin(self);
    if (file.problem)
        add_failure(self, strerror(file.problem));
    else if (has_extension(file.path, " jsonl ndjson "))
        list_requests(self, file.path);
    else if (looks_like_json(file.path))
        add_failure(self, "this looks like JSON; a file of requests is named .jsonl, and has an "
                          "object on each line");
    else
        list_document(self, file.path, self->pages);
    buffer_free(&self->members);
}

felsic_inputs *felsic_inputs_open(const char *const *paths, int count, const char *pages,
                                  felsic_progress *on_file, void *user, felsic_error *error) {
    felsic_inputs *self = allocate(1, sizeof *self, WHAT, error);
    bool ok = self && (!pages || felsic_pages_check(pages, error)) &&
              ((self->firsts = json_object_new_object()) || out_of_memory(error, WHAT));
    file_list found = {0};
    for (int i = 0; ok && i < count; i++) ok = file_list_add(&found, paths[i], error);
    listing current = {.into = self, .root = found.root.text, .pages = pages};
    size_t file_count = found.files.length / sizeof(found_file);
    for (size_t i = 0; ok && i < file_count; i++) {
        list_file(&current, ((found_file *)found.files.data)[i]);
        ok = !self->entries.failed || out_of_memory(error, WHAT);
        if (on_file) on_file(user, i + 1, file_count);
    }
    if (ok) self->passed_over = found.passed_over;
    file_list_free(&found);
    if (ok) return self;
    felsic_inputs_free(self);
    return NULL;
}

void felsic_inputs_free(felsic_inputs *inputs) {
    if (!inputs) return;
    json_object_put(inputs->firsts);
    buffer_free(&inputs->entries);
    arena_free(&inputs->memory);
    free(inputs);
}

int felsic_inputs_passed_over(const felsic_inputs *inputs) {
    return inputs->passed_over;
}

char *felsic_inputs_item(const felsic_inputs *inputs, int index, felsic_error *error) {
    if (index < 0 || index >= felsic_inputs_count(inputs)) {
        error_set(error, FELSIC_BAD_INPUT, "there is no item %d", index);
        return NULL;
    }
    buffer item = {0};
    entry chosen = entries_of(inputs)[index];
    buffer_printf(&item, "%s,\"page\":%d}", chosen.members, chosen.page);
    return buffer_release(&item, WHAT, error);
}

int inputs_find_first(const felsic_inputs *self, const char *input) {
    int first = look_up(self, input);
    return first == FILE_OF_REQUESTS ? -1 : first;
}

bool inputs_has_file_of(const felsic_inputs *self, const char *input) {
    if (look_up(self, input) == FILE_OF_REQUESTS) return true;
    const char *colon = strrchr(input, ':');
    file_path file;
    snprintf(file.text, sizeof file.text, "%.*s", colon ? (int)(colon - input) : 0, input);
    return colon && look_up(self, file.text) == FILE_OF_REQUESTS;
}

int felsic_inputs_find(const felsic_inputs *inputs, const char *input, int page) {
    const entry *entries = entries_of(inputs);
    int first = inputs_find_first(inputs, input), count = felsic_inputs_count(inputs);
    for (int i = first; i >= 0 && i < count && entries[i].members == entries[first].members; i++)
        if (entries[i].page == page) return i;
    return -1;
}
