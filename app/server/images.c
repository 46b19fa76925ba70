#include "server/images.h"

#include <nettle/base64.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* NULL if `text` is some other kind of URL. */
static const char *base64_in(const char *text) {
    static const char MARK[] = ";base64,";
    if (strncasecmp(text, "data:", 5) != 0) return strchr(text, ':') ? NULL : text;
    const char *mark = strcasestr(text, MARK);
    return mark ? mark + strlen(MARK) : NULL;
}

/* Line breaks, missing padding and the URL-safe alphabet are all in use. */
static bool decode_base64(const char *text, size_t length, uint8_t *file, size_t *size) {
    struct base64_decode_ctx decoder;
    if (memchr(text, '-', length) || memchr(text, '_', length))
        base64url_decode_init(&decoder);
    else
        base64_decode_init(&decoder);
    *size = BASE64_DECODE_LENGTH(length);
    return base64_decode_update(&decoder, size, file, length, text);
}

/* A PDF's header may come after a kilobyte of something else. */
bool may_be_pdf(json_object *encoded) {
    enum { HEAD = 1600 };
    const char *text = base64_in(json_object_get_string(encoded));
    uint8_t file[BASE64_DECODE_LENGTH(HEAD)];
    size_t size;
    return text && decode_base64(text, strnlen(text, HEAD), file, &size) &&
           memmem(file, size, "%PDF-", 5);
}

static void hold_turn(page_list *self, bool wanted) {
    if (wanted != self->has_turn) (wanted ? pthread_mutex_lock : pthread_mutex_unlock)(self->turn);
    self->has_turn = wanted;
}

/* One image can be a gigabyte as it is decoded. A PDF's page is small, but may take minutes. */
static void take_turn_if_needed(page_list *self) {
    hold_turn(self, !self->is_in_pdf || self->pixels > MAX_SHARED_MEGAPIXELS * 1e6);
}

felsic_document *pages_open(page_list *self, json_object *encoded, size_t number,
                            problem *trouble) {
    const char *whole = json_object_get_string(encoded), *text = base64_in(whole);
    size_t length = text ? (size_t)(json_object_get_string_len(encoded) - (text - whole)) : 0, size;
    uint8_t *file = malloc(BASE64_DECODE_LENGTH(length) + 1);
    char name[32];
    snprintf(name, sizeof name, "image %zu", number);
    felsic_error error;
    felsic_document *document = NULL;
    if (!file) {
        refuse(trouble, 503, NULL, "not enough memory for %s", name);
    } else if (!text || !decode_base64(text, length, file, &size)) {
        refuse(
            trouble, 400, NULL,
            "%s is not base64 or a base64 data URL; this server reads no file and fetches no URL",
            name);
    } else {
        self->is_in_pdf = size > 5 && memcmp(file, "%PDF-", 5) == 0;
        take_turn_if_needed(self);
        if (!(document = felsic_document_decode(file, size, name, NULL, &error)))
            refuse_as_library(trouble, &error);
    }
    free(file);
    return document;
}

bool pages_add(page_list *self, const felsic_document *document, int page,
               const served_model *model, problem *trouble) {
    take_turn_if_needed(self);
    felsic_error error;
    felsic_image *image = felsic_document_render(document, page, model->model, &error);
    if (image) self->items[self->count++] = image;
    if (image && felsic_model_plan_image(model->model, image, &self->last_plan, &error))
        self->pixels += (double)self->last_plan.width * self->last_plan.height;
    else
        refuse_as_library(trouble, &error);
    if (self->pixels > MAX_MEGAPIXELS * 1e6)
        refuse(trouble, 400, NULL, "the images have over %d megapixels in all", MAX_MEGAPIXELS);
    return !trouble->status;
}

void pages_free(page_list *self) {
    while (self->count) felsic_image_free(self->items[--self->count]);
    hold_turn(self, false);
}
