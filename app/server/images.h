/* A request's images, which come only as base64: never from a file or a URL. */
#ifndef FELSIC_SERVER_IMAGES_H
#define FELSIC_SERVER_IMAGES_H

#include <pthread.h>

#include "server/bounds.h"
#include "server/models.h"

/* It starts with only `turn`, which it holds while it may take much memory, and at most until
 * pages_free(). */
typedef struct {
    pthread_mutex_t *turn;
    bool has_turn, is_in_pdf;
    felsic_image *items[MAX_IMAGES];
    int count;
    double pixels;
    felsic_image_plan last_plan;
} page_list;

bool may_be_pdf(json_object *encoded);

/* An image, or a PDF or TIFF of any number of pages, from a data URL or bare base64. `number`
 * counts the request's images from 1, for messages. */
felsic_document *pages_open(page_list *self, json_object *encoded, size_t number, problem *trouble);
/* Draws a page of the document that was opened last, within the limit on pixels. The list must have
 * room. */
bool pages_add(page_list *self, const felsic_document *document, int page,
               const served_model *model, problem *trouble);
void pages_free(page_list *self);

#endif
