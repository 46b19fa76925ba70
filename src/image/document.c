#include "image/document.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "image/formats.h"
#include "image/pdf.h"

static const char WHAT[] = "the document";

/* Steps over a number and the spaces around it. Gives `absent` if there is none. */
static long read_page_number(const char **text, long absent) {
    *text += strspn(*text, " ");
    if (**text < '0' || **text > '9') return absent;
    char *end;
    long number = strtol(*text, &end, 10);
    *text = end + strspn(end, " ");
    return number;
}

bool pages_choose(const char *ranges, int count, bool *chosen, felsic_error *error) {
    for (const char *at = ranges;; at++) {
        long first = read_page_number(&at, 0), last = first;
        if (*at == '-') {
            at++;
            last = read_page_number(&at, LONG_MAX);
        }
        if (first < 1 || last < first || (*at && *at != ','))
            return failure(error, FELSIC_BAD_INPUT,
                           "pages count from 1 and are given as in 1-3,7,10- and not as '%.60s'",
                           ranges);
        for (long page = first; page <= last && page <= count; page++) chosen[page - 1] = true;
        if (!*at) return true;
    }
}

static bool choose(felsic_document *self, const char *ranges, felsic_error *error) {
    int count = self->page_count;
    if (count > DOCUMENT_MAX_PAGES)
        return failure(error, FELSIC_TOO_LARGE, "it has over %d pages", DOCUMENT_MAX_PAGES);
    if (!ranges || (self->kind != FILE_PDF && self->kind != FILE_TIFF)) ranges = "1-";
    bool *wanted = allocate(count, sizeof *wanted, WHAT, error);
    self->chosen = allocate(count, sizeof *self->chosen, WHAT, error);
    bool ok = wanted && self->chosen && pages_choose(ranges, count, wanted, error);
    for (int page = 1; ok && page <= count; page++)
        if (wanted[page - 1]) self->chosen[self->chosen_count++] = page;
    free(wanted);
    return ok && (self->chosen_count > 0 ||
                  failure(error, FELSIC_BAD_INPUT, "it has %d page%s, so no page %.60s", count,
                          count == 1 ? "" : "s", ranges));
}

static bool open_pdf(felsic_document *self, const void *bytes, size_t size, felsic_error *error) {
    self->pdf = bytes ? tmpfile() : fopen(self->name, "re");
    if (!self->pdf || (bytes && (fwrite(bytes, size, 1, self->pdf) != 1 || fflush(self->pdf))))
        return failure(error, FELSIC_IO, "%s%s", bytes ? "cannot write a temporary copy: " : "",
                       strerror(errno));
    fcntl(fileno(self->pdf), F_SETFD, FD_CLOEXEC);
    return pdf_count_pages(fileno(self->pdf), &self->page_count, error);
}

static image_file bytes_of(const felsic_document *self) {
    return (image_file){.bytes = (const uint8_t *)self->file.data,
                        .size = self->file.size,
                        .mapping = self->copy ? NULL : &self->file};
}

static bool count_pages(felsic_document *self, const void *bytes, size_t size,
                        felsic_error *error) {
    image_file file = bytes ? (image_file){.bytes = bytes, .size = size} : bytes_of(self);
    self->kind = image_file_kind(file.bytes, file.size);
    if (self->kind == FILE_PDF) return open_pdf(self, bytes, size, error);
    if (!image_check_format(file.bytes, file.size, error)) return false;
    if (bytes) {
        if (!(self->copy = allocate(size, 1, WHAT, error))) return false;
        self->file = (mapped_file){.data = memcpy(self->copy, bytes, size), .size = size};
    }
    self->page_count = 1;
#ifdef FELSIC_TIFF
    if (self->kind != FILE_TIFF) return true;
    if (!tiff_list_pages(&file, &self->directories, error)) return false;
    self->page_count = (int)(self->directories.length / sizeof(uint64_t));
#endif
    return true;
}

felsic_document *document_open(const char *name, const void *bytes, size_t size, const char *pages,
                               felsic_error *error) {
    felsic_document *self = allocate(1, sizeof *self, WHAT, error);
    if (!self) return NULL;
    if (!(self->name = strdup(name))) {
        out_of_memory(error, WHAT);
    } else if (bytes || file_map(name, &self->file, error)) {
        if (count_pages(self, bytes, size, error) && choose(self, pages, error)) return self;
        error_prefix(error, name);
    }
    document_free(self);
    return NULL;
}

void document_free(felsic_document *self) {
    if (!self) return;
    if (self->pdf) fclose(self->pdf);
    if (!self->copy) file_unmap(&self->file);
    buffer_free(&self->directories);
    free(self->copy);
    free(self->chosen);
    free(self->name);
    free(self);
}

static bool render(const felsic_document *self, int page, const tiling_config *tiling,
                   felsic_image *image, felsic_error *error) {
    if (page < 1 || page > self->page_count)
        return failure(error, FELSIC_BAD_INPUT, "there is no page %d", page);
    if (self->kind == FILE_PDF) return pdf_render(fileno(self->pdf), page, tiling, image, error);
    image_file file = bytes_of(self);
    if (self->kind == FILE_TIFF)
        memcpy(&file.directory, self->directories.data + (page - 1) * sizeof file.directory,
               sizeof file.directory);
    return image_decode_file(&file, image, error);
}

bool document_render(const felsic_document *self, int page, const tiling_config *tiling,
                     felsic_image *image, felsic_error *error) {
    *image = (felsic_image){0};
    if (render(self, page, tiling, image, error)) return true;
    image_release(image);
    char place[32];
    snprintf(place, sizeof place, "page %d", page);
    if (self->page_count > 1) error_prefix(error, place);
    error_prefix(error, self->name);
    return false;
}
