#include "input.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <utf8proc.h>

enum { TEXT_LIMIT_MIB = 256, IMAGE_LIMIT_MIB = 2048 };

static bool is_standard_input(const char *path) {
    return strcmp(path, "-") == 0;
}

static bool standard_input_was_read;

bool standard_input_was_left(void) {
    int waiting = 0;
    return !standard_input_was_read && !isatty(STDIN_FILENO) &&
           ioctl(STDIN_FILENO, FIONREAD, &waiting) == 0 && waiting > 0;
}

static const char *name_of(const char *path) {
    return is_standard_input(path) ? "standard input" : path;
}

static bool read_stream(FILE *stream, const char *name, int limit_mib, input_bytes *bytes,
                        felsic_error *error) {
    size_t limit = (size_t)limit_mib << 20;
    for (size_t room = 1 << 16; room <= limit; room *= 2) {
        bytes->data = must(realloc(bytes->data, room + 1));
        bytes->length += fread(bytes->data + bytes->length, 1, room - bytes->length, stream);
        bytes->data[bytes->length] = '\0';
        if (ferror(stream)) return fail(error, "%s: %s", name, strerror(errno));
        if (bytes->length < room) return true;
    }
    return fail(error, "%s: too large; it must be under %d MiB", name, limit_mib);
}

static bool read_bytes(const char *path, int limit_mib, input_bytes *bytes, felsic_error *error) {
    *bytes = (input_bytes){0};
    FILE *stream = is_standard_input(path) ? stdin : fopen(path, "rb");
    if (!stream) return fail(error, "%s: %s", path, strerror(errno));
    standard_input_was_read |= is_standard_input(path) || strcmp(path, "/dev/stdin") == 0;
    bool complete = read_stream(stream, name_of(path), limit_mib, bytes, error);
    if (!is_standard_input(path)) fclose(stream);
    return complete;
}

/* Most of a large request is base64. */
static size_t skip_ascii(const char *text, size_t at, size_t length) {
    for (uint64_t word; at + sizeof word <= length; at += sizeof word) {
        memcpy(&word, text + at, sizeof word);
        if (word & 0x8080808080808080U) break;
    }
    return at;
}

bool require_utf8(const char *name, const char *text, size_t length, felsic_error *error) {
    for (size_t at = 0; (at = skip_ascii(text, at, length)) < length;) {
        utf8proc_int32_t character;
        utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)text + at,
                                                 (utf8proc_ssize_t)(length - at), &character);
        if (size < 0)
            return fail(error, "%s: not valid UTF-8 (byte 0x%02x at offset %zu)", name,
                        (unsigned char)text[at], at);
        at += (size_t)size;
    }
    return true;
}

static bool begins_with(const input_bytes *text, const char *mark) {
    return strncmp(text->data, mark, strlen(mark)) == 0;
}

/* Without a byte-order mark, UTF-16 shows as a NUL beside each ASCII character. */
static bool looks_like_utf16(const input_bytes *text) {
    if (begins_with(text, "\xff\xfe") || begins_with(text, "\xfe\xff")) return true;
    if (text->length < 4) return false;
    const char *c = text->data;
    return (c[0] && !c[1] && c[2] && !c[3]) || (!c[0] && c[1] && !c[2] && c[3]);
}

bool read_text(const char *path, input_bytes *text, felsic_error *error) {
    if (!read_bytes(path, TEXT_LIMIT_MIB, text, error)) return false;
    if (looks_like_utf16(text))
        return fail(error, "%s: this is UTF-16; save it as UTF-8", name_of(path));
    if (!require_utf8(name_of(path), text->data, text->length, error)) return false;
    if (begins_with(text, "\xef\xbb\xbf")) {
        text->length -= 3;
        memmove(text->data, text->data + 3, text->length + 1);
    }
    return true;
}

bool read_schema_file(const char *path, input_bytes *schema, felsic_error *error) {
    if (!read_text(path, schema, error)) return false;
    return strlen(schema->data) == schema->length ||
           fail(error, "%s: a schema cannot hold a NUL", path);
}

bool open_document(image_list *images, const char *path, const char *pages, felsic_error *error) {
    input_bytes file;
    felsic_document *document =
        read_bytes(path, IMAGE_LIMIT_MIB, &file, error)
            ? felsic_document_decode(file.data, file.length, name_of(path), pages, error)
            : NULL;
    free(file.data);
    if (!document) return false;
    images->waiting =
        must(realloc(images->waiting, (images->waiting_count + 1) * sizeof *images->waiting));
    images->waiting[images->waiting_count++] = document;
    return true;
}

bool open_documents(image_list *images, const arguments *args, felsic_error *error) {
    for (int i = 0; i < args->images.count; i++)
        if (!open_document(images, args->images.items[i], args->pages, error)) return false;
    return true;
}

static void close_documents(image_list *images) {
    while (images->waiting_count) felsic_document_free(images->waiting[--images->waiting_count]);
    free(images->waiting);
    images->waiting = NULL;
}

bool render_documents(image_list *images, const felsic_model *model, felsic_error *error) {
    bool rendered = true;
    for (int i = 0, pages; rendered && i < images->waiting_count; i++) {
        felsic_document_pages(images->waiting[i], &pages);
        images->items =
            must(realloc(images->items, (images->count + pages) * sizeof *images->items));
        rendered = felsic_document_render_all(images->waiting[i], model,
                                              images->items + images->count, error);
        if (rendered) images->count += pages;
    }
    close_documents(images);
    return rendered;
}

felsic_image *read_first_page(const char *path, felsic_error *error) {
    image_list file = {0};
    felsic_image *image = open_document(&file, path, NULL, error)
                              ? felsic_document_render(file.waiting[0], 1, NULL, error)
                              : NULL;
    close_documents(&file);
    return image;
}

void keep_first_images(image_list *images, int count) {
    close_documents(images);
    while (images->count > count) felsic_image_free(images->items[--images->count]);
    if (count > 0) return;
    free(images->items);
    images->items = NULL;
}
