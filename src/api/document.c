/* The public calls on documents. */
#include "image/document.h"

#include <stdlib.h>

#include "api/model.h"

/* Pages are held whole until their prompt is made, at three bytes a pixel. */
static const double MOST_PIXELS_AT_ONCE = 4.0 * IMAGE_MAX_PIXELS;

felsic_document *felsic_document_open(const char *path, const char *pages, felsic_error *error) {
    return document_open(path, NULL, 0, pages, error);
}

felsic_document *felsic_document_decode(const void *bytes, size_t size, const char *name,
                                        const char *pages, felsic_error *error) {
    return document_open(name, bytes ? bytes : "", size, pages, error);
}

void felsic_document_free(felsic_document *document) {
    document_free(document);
}

const int *felsic_document_pages(const felsic_document *document, int *count) {
    *count = document->chosen_count;
    return document->chosen;
}

bool felsic_pages_check(const char *pages, felsic_error *error) {
    return pages_choose(pages, 0, NULL, error);
}

felsic_image *felsic_document_render(const felsic_document *document, int page,
                                     const felsic_model *model, felsic_error *error) {
    bool sees = model && model->info.image_token >= 0;
    const tiling_config *tiling = sees ? &model->checkpoint.description.vision.tiling : NULL;
    felsic_image *image = allocate(1, sizeof *image, "the image", error);
    if (image && document_render(document, page, tiling, image, error)) return image;
    free(image);
    return NULL;
}

typedef struct {
    int pages;
    double rows, pixels;
} page_total;

static bool add_page(const felsic_document *document, const felsic_model *model,
                     const felsic_image *image, page_total *total, felsic_error *error) {
    felsic_image_plan plan;
    if (!felsic_model_plan_image(model, image, &plan, error)) return false;
    total->rows += plan.rows;
    total->pixels += (double)plan.width * plan.height;
    /* One page that is too long is left for the prompt to refuse, with its exact count. */
    if (document->chosen_count == 1 ||
        (total->rows <= model->info.context && total->pixels <= MOST_PIXELS_AT_ONCE))
        return true;
    return failure(error, FELSIC_TOO_LARGE,
                   "%s: only %d of its %d pages fit in %s: choose pages, or read them one at a "
                   "time in a batch",
                   document->name, total->pages - 1, document->chosen_count,
                   total->rows > model->info.context ? "the context" : "720 megapixels");
}

bool felsic_document_render_all(const felsic_document *document, const felsic_model *model,
                                felsic_image **images, felsic_error *error) {
    page_total total = {0};
    bool ok = true;
    while (ok && total.pages < document->chosen_count) {
        felsic_image *image =
            felsic_document_render(document, document->chosen[total.pages], model, error);
        images[total.pages++] = image;
        ok = image && add_page(document, model, image, &total, error);
    }
    while (!ok && total.pages > 0) felsic_image_free(images[--total.pages]);
    return ok;
}
