/* The way from a body to a running job: translate, take a place, decode, tokenize, submit. */
#include "server/images.h"
#include "server/routes.h"
#include "server/worker.h"
#include "server/writing.h"

static bool is_still_wanted(exchange *self) {
    if (peer_has_gone(self->socket)) refuse(&self->trouble, STATUS_CLIENT_GONE, NULL, "gone");
    return !self->trouble.status;
}

/* So that a slow one holds up only other PDFs. While it waits, its parsed body counts among the
 * bodies. */
static void change_lane_for_pdf(exchange *self, json_object *encoded) {
    traffic *all = &self->server->traffic;
    if (self->lane == &all->pdf_lane || self->trouble.status || !may_be_pdf(encoded) ||
        !exchange_hold_bytes(self, self->parsed_bytes))
        return;
    traffic_end_reading(all, self->lane);
    self->lane = &all->pdf_lane;
    traffic_begin_reading(all, self->lane);
    traffic_release_bytes(all, self->parsed_bytes);
}

/* Returns how many pages it has. */
static int decode_image(exchange *self, const request *asked, size_t index, page_list *pages) {
    json_object *encoded = json_object_array_get_idx(asked->source.images, index);
    felsic_document *document = pages_open(pages, encoded, index + 1, &self->trouble);
    if (!document) return 0;
    int count;
    felsic_document_pages(document, &count);
    /* Each later image has at least one. */
    size_t least =
        (size_t)pages->count + (size_t)count + length_of(asked->source.images) - index - 1;
    if (least > MAX_IMAGES)
        refuse(&self->trouble, 400, NULL,
               "the request has %zu images or pages, but the limit is %d", least, MAX_IMAGES);
    for (int page = 1; page <= count && is_still_wanted(self); page++)
        pages_add(pages, document, page, asked->model, &self->trouble);
    felsic_document_free(document);
    return count;
}

static bool decode_images(exchange *self, request *asked, page_list *pages) {
    int counts[MAX_IMAGES] = {0};
    for (size_t i = 0; i < length_of(asked->source.images) && is_still_wanted(self); i++)
        counts[i] = decode_image(self, asked, i, pages);
    if (!is_still_wanted(self)) return false;
    if ((size_t)pages->count > length_of(asked->source.images))
        request_repeat_images(asked, counts);
    return true;
}

static bool prepare(exchange *self, job *fresh) {
    json_object *images = fresh->request.source.images;
    for (size_t i = 0; i < length_of(images); i++)
        change_lane_for_pdf(self, json_object_array_get_idx(images, i));
    page_list pages = {.turn = &self->lane->decoding};
    bool ready = decode_images(self, &fresh->request, &pages) &&
                 job_prepare(fresh, pages.items, pages.count, &self->trouble);
    pages_free(&pages);
    request_drop_source(&fresh->request);
    return ready;
}

static bool admit(exchange *self, job *fresh) {
    const served_model *model = fresh->request.model;
    if (!worker_reserve(model->worker)) {
        refuse(&self->trouble, 429, "queue_full", "the queue for %s is full; try again later",
               model->id);
        return false;
    }
    if (prepare(self, fresh)) return true;
    worker_unreserve(model->worker);
    return false;
}

void handle_generation(exchange *self, const fields *body) {
    const served_model *model = exchange_model(self, body);
    if (!model) return;
    job *fresh = job_create(model, self->began);
    self->route->dialect->read(&fresh->request, body);
    if (!self->trouble.status && admit(self, fresh))
        self->reply = reply_start(self->route->dialect, fresh);
    else
        job_free(fresh);
}

static json_object *plan_json(const felsic_image_plan *plan, int pages) {
    static const char *const FITS[] = {
        [FELSIC_STRETCHED] = "stretched", [FELSIC_PADDED] = "padded", [FELSIC_CROPPED] = "cropped"};
    json_object *result = new_object();
    put_integer(result, "pages", pages);
    put_integer(result, "width", plan->width);
    put_integer(result, "height", plan->height);
    put_integer(result, "grid_columns", plan->grid_columns);
    put_integer(result, "grid_rows", plan->grid_rows);
    put_integer(result, "tile_count", plan->tile_count);
    put_integer(result, "tile_size", plan->tile_size);
    put_string(result, "fit", FITS[plan->fit]);
    put_integer(result, "rows", plan->rows);
    return result;
}

void handle_image_plan(exchange *self, const fields *body) {
    const served_model *model = exchange_model(self, body);
    json_object *encoded = typed_field(body, "image", json_type_string);
    if (!encoded) refuse_field(body, "image", "is needed");
    change_lane_for_pdf(self, encoded);
    if (!is_still_wanted(self)) return;
    page_list first = {.turn = &self->lane->decoding};
    felsic_document *document = pages_open(&first, encoded, 1, &self->trouble);
    int count = 0;
    if (document && pages_add(&first, document, 1, model, &self->trouble))
        felsic_document_pages(document, &count);
    felsic_document_free(document);
    pages_free(&first);
    if (count) exchange_send_json(self, plan_json(&first.last_plan, count));
}
