#include "api/batch/batch.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/batch/inputs.h"
#include "base/system.h"
#include "checkpoint/adapter.h"
#include "checkpoint/cache.h"
#include "text/characters.h"

static const char WHAT[] = "the batch";

enum { USUAL_PARALLEL = 8, USUAL_CAP = 4096, USUAL_PAGE_ROWS = 6000 };

static bool add_option(json_object *common, const char *key, const char *text,
                       felsic_error *error) {
    if (!text) return true;
    size_t length = strlen(text);
    if (characters_valid_length(text, length) != length)
        return failure(error, FELSIC_BAD_INPUT, "the %s is not valid UTF-8", key);
    bool is_schema = strcmp(key, "schema") == 0;
    json_object *value = is_schema ? json_parse(text, length, json_type_object, error)
                                   : json_object_new_string(text);
    if (is_schema && !value) error_prefix(error, "the schema");
    if (value && json_object_object_add(common, key, value) == 0) return true;
    json_object_put(value);
    return !is_schema && out_of_memory(error, WHAT);
}

static bool adopt_question(felsic_batch *self, const felsic_batch_options *options,
                           felsic_error *error) {
    if (!(self->common = json_object_new_object())) return out_of_memory(error, WHAT);
    if (!add_option(self->common, "task", options->task, error) ||
        !add_option(self->common, "prompt", options->prompt, error) ||
        !add_option(self->common, "system", options->system, error) ||
        !add_option(self->common, "schema", options->schema, error))
        return false;
    question asked = question_merge(self->common, NULL);
    felsic_rules rules = {.schema = options->schema};
    return question_check(&asked, error) &&
           (!rules.schema || (self->grammar = felsic_grammar_create(self->model, &rules, error)));
}

static bool adopt_request(felsic_batch *self, const felsic_request *given, felsic_error *error) {
    const felsic_info *info = &self->model->info;
    if (!given) given = &info->defaults;
    if (given->grammar || given->logit_bias_count || given->logprobs || given->prompt_logits)
        return failure(error, FELSIC_UNSUPPORTED,
                       "a batch's request takes no grammar, bias, log-probabilities or logits");
    felsic_request *request = &self->request;
    *request = *given;
    if (request->max_tokens < 0) request->max_tokens = USUAL_CAP;
    request->keep_special_tokens |= writes_doctags(self->model);
    request->split_thinking = info->has_thinking;
    const char **stop = arena_allocate(&self->memory, given->stop_count + 1, sizeof *stop);
    request->stop = stop;
    for (int i = 0; stop && i < given->stop_count; i++)
        if (!(stop[i] = arena_copy(&self->memory, given->stop[i], strlen(given->stop[i]))))
            stop = NULL;
    return stop || out_of_memory(error, WHAT);
}

static void hash_text(struct sha256_ctx *hash, const char *text) {
    if (text) sha256_update(hash, strlen(text) + 1, (const uint8_t *)text);
}

/* Of all that changes an answer, but for where it is cut. */
static short_digest digest_settings(const felsic_batch *self, const char *model) {
    const felsic_request *request = &self->request;
    const felsic_sampling *sampling = &request->sampling;
    const felsic_options *options = &self->model->checkpoint.options;
    const double numbers[] = {
        options->precision,
        (double)self->model->info.kv_bytes_per_token,
        sampling->temperature,
        sampling->top_k,
        sampling->top_p,
        sampling->min_p,
        sampling->repetition_penalty,
        sampling->presence_penalty,
        sampling->frequency_penalty,
        sampling->temperature > 0 ? (double)sampling->seed : 0,
        request->ignore_eos,
        request->keep_special_tokens,
        self->keep_loops,
    };
    struct sha256_ctx hash;
    sha256_init(&hash);
    sha256_update(&hash, sizeof numbers, (const uint8_t *)numbers);
    hash_text(&hash, model);
    if (request->adapter)
        sha256_update(&hash, sizeof(uint64_t), (const uint8_t *)&request->adapter->digest);
    hash_text(&hash, json_compact(self->common));
    for (int i = 0; i < request->stop_count; i++) hash_text(&hash, request->stop[i]);
    return digest_finish(&hash);
}

/* A model is known by its files' content, wherever they lie. */
static void take_digests(felsic_batch *self) {
    const checkpoint *weights = &self->model->checkpoint;
    char content[64];
    snprintf(content, sizeof content, "%" PRIx64 "/%" PRIx64, self->model->text_checksum,
             cache_checksum_sources(&weights->files, weights->options.threads));
    self->settings = digest_settings(self, content);
    self->former_settings = digest_settings(self, self->model->name);
}

/* As many as have room for their keys, values and states in half of the free memory. */
static int usual_parallel(const felsic_batch *self) {
    const felsic_info *info = &self->model->info;
    double tokens = fmin(info->context, (double)USUAL_PAGE_ROWS + self->request.max_tokens);
    double each = tokens * (double)info->kv_bytes_per_token + (double)info->state_bytes;
    double fitting = (double)system_free_memory() / 2 / each;
    return (int)fmax(1, fmin(USUAL_PARALLEL, fitting));
}

felsic_batch *felsic_batch_create(const felsic_model *model, felsic_engine *engine,
                                  const felsic_batch_options *options, felsic_error *error) {
    felsic_batch_options chosen = options ? *options : (felsic_batch_options){0};
    felsic_batch *self = allocate(1, sizeof *self, WHAT, error);
    if (!self) return NULL;
    *self = (felsic_batch){.model = model, .engine = engine, .keep_loops = chosen.keep_loops};
    if (!model->chat) {
        *error = model->chat_error;
    } else if (adopt_question(self, &chosen, error) && adopt_request(self, chosen.request, error)) {
        take_digests(self);
        self->page_count = chosen.parallel > 0 ? chosen.parallel : usual_parallel(self);
        if ((self->pages = allocate(self->page_count, sizeof *self->pages, WHAT, error)))
            return self;
    }
    felsic_batch_free(self);
    return NULL;
}

static void release_page(batch_page *page) {
    felsic_sequence_free(page->sequence);
    felsic_grammar_free(page->grammar);
    felsic_prompt_free(page->prompt);
    json_object_put(page->item);
    memset(page, 0, sizeof *page);
}

void felsic_batch_free(felsic_batch *batch) {
    if (!batch) return;
    for (int i = 0; batch->pages && i < batch->page_count; i++) release_page(&batch->pages[i]);
    free(batch->pages);
    felsic_grammar_free(batch->grammar);
    json_object_put(batch->common);
    arena_free(&batch->memory);
    buffer_free(&batch->record);
    free(batch);
}

int felsic_batch_room(const felsic_batch *batch) {
    int room = 0;
    for (int i = 0; i < batch->page_count; i++) room += !batch->pages[i].item;
    return room;
}

felsic_request batch_request_for(const felsic_batch *self, const json_object *item) {
    felsic_request request = self->request;
    json_object *line = json_member(item, "request"), *value;
    if ((value = json_member(line, "max_tokens"))) request.max_tokens = json_object_get_int(value);
    if ((value = json_member(line, "seed"))) request.sampling.seed = json_object_get_uint64(value);
    if ((value = json_member(line, "temperature")))
        request.sampling.temperature = (float)json_object_get_double(value);
    /* Lines may share a beginning. Pages do not, and what was kept of them would only pile up. */
    request.no_reuse |= !line;
    return request;
}

/* The record names the file and the page, so the message does not. */
static felsic_image *render_page(const felsic_model *model, const char *path, int number,
                                 felsic_error *error) {
    felsic_error cause;
    felsic_document *document = felsic_document_open(path, NULL, &cause);
    felsic_image *image = document ? felsic_document_render(document, number, model, &cause) : NULL;
    felsic_document_free(document);
    if (image) return image;
    char place[32];
    snprintf(place, sizeof place, "page %d", number);
    error_set(error, cause.status, "%s", error_after(&cause, path));
    cause = *error;
    error_set(error, cause.status, "%s", error_after(&cause, place));
    return NULL;
}

static bool make_prompt(const felsic_batch *self, batch_page *page, const question *asked) {
    file_path path = item_path(page->item);
    int number = json_object_get_int(json_member(page->item, "page"));
    felsic_image *image = NULL;
    if (path.text[0] && (!model_check_images(self->model, 1, &page->error) ||
                         !(image = render_page(self->model, path.text, number, &page->error))))
        return false;
    page->prompt = question_prompt(asked, self->model, image, &page->form, &page->error);
    felsic_image_free(image);
    return page->prompt != NULL;
}

static bool start_page(const felsic_batch *self, batch_page *page) {
    felsic_error *error = &page->error;
    const char *unreadable = json_string_member(page->item, "error");
    if (unreadable) return failure(error, FELSIC_BAD_INPUT, "%s", unreadable);
    json_object *line = json_member(page->item, "request");
    question asked = question_merge(self->common, line);
    if (!question_check(&asked, error)) return false;
    felsic_request request = batch_request_for(self, page->item);
    if (json_member(line, "schema")) {
        felsic_rules rules = {.schema = json_compact(asked.schema)};
        if (!rules.schema) return out_of_memory(error, WHAT);
        if (!(page->grammar = felsic_grammar_create(self->model, &rules, error))) return false;
    }
    if (asked.schema) request.grammar = page->grammar ? page->grammar : self->grammar;
    return make_prompt(self, page, &asked) &&
           (page->sequence = felsic_sequence_create(self->engine, error)) &&
           felsic_sequence_start(page->sequence, page->prompt, &request, error);
}

bool felsic_batch_add(felsic_batch *batch, const char *item, felsic_error *error) {
    if (!felsic_batch_room(batch)) return failure(error, FELSIC_TOO_LARGE, "the batch is full");
    batch_page *page = batch->pages;
    while (page->item) page++;
    if (!(page->item = json_parse(item, strlen(item), json_type_object, error))) return false;
    if (start_page(batch, page)) return true;
    felsic_sequence_free(page->sequence);
    page->sequence = NULL;
    return true;
}

/* False while it runs. */
static bool has_ended(felsic_batch *self, batch_page *page, size_t *loop_end) {
    *loop_end = 0;
    if (!page->sequence) return true;
    felsic_state state = felsic_sequence_state(page->sequence);
    if (!self->keep_loops) *loop_end = loop_find(&page->watch, state.text, state.text_length);
    if (!*loop_end && state.finish == FELSIC_RUNNING) return false;
    self->answers++;
    self->answer_tokens += state.token_count;
    return true;
}

const char *felsic_batch_take(felsic_batch *batch) {
    for (batch_page *page = batch->pages; page < batch->pages + batch->page_count; page++) {
        size_t loop_end;
        if (!page->item || !has_ended(batch, page, &loop_end)) continue;
        buffer_free(&batch->record);
        record_write(batch, page, loop_end, &batch->record);
        release_page(page);
        if (!batch->record.failed) return batch->record.data;
        return "{\"input\":\"\",\"page\":1,\"error\":\"not enough memory for a record\"}";
    }
    return NULL;
}

/* Reading a page and answering are taken to be half of it each. */
double felsic_batch_progress(const felsic_batch *batch) {
    double usual =
        batch->answers ? batch->answer_tokens / batch->answers : batch->request.max_tokens;
    double pages = 0;
    for (int i = 0; i < batch->page_count; i++) {
        if (!batch->pages[i].sequence) continue;
        felsic_state state = felsic_sequence_state(batch->pages[i].sequence);
        pages += 0.5 * state.prompt_done / state.prompt_tokens +
                 0.5 * fmin(0.9, state.token_count / (usual + 1));
    }
    return pages;
}
