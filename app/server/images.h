/* A request's images, which come only as base64: never from a file or a URL. */
#ifndef FELSIC_SERVER_IMAGES_H
#define FELSIC_SERVER_IMAGES_H

#include "server/bounds.h"
#include "server/models.h"

/* An image, or a PDF or TIFF of any number of pages, from a data URL or bare base64. `number`
 * counts the request's images from 1, for messages. */
felsic_document *open_encoded_document(json_object *encoded, size_t number, problem *trouble);

/* A zeroed one is empty. */
typedef struct {
    felsic_image *items[MAX_IMAGES];
    int count;
    double pixels;
    felsic_image_plan last_plan;
} page_list;

/* Draws a page, within the limit on pixels. The list must have room. */
bool pages_add(page_list *self, const felsic_document *document, int page,
               const served_model *model, problem *trouble);
void pages_free(page_list *self);

#endif
