/* A request's body, through each API's reader and on to its prompts and its grammar. */
#include <string.h>

#include "server/body.h"
#include "server/dialects.h"
#include "server/images.h"
#include "server/job.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static served_model open_model(void) {
    felsic_error error;
    felsic_options options = {.precision = FELSIC_F32, .cpu = "portable", .threads = 1};
    const felsic_model *model = must(felsic_model_open("model", &options, &error));
    const felsic_info *info = felsic_model_info(model);
    return (served_model){.id = "model", .model = model, .info = info, .defaults = info->defaults};
}

static void prepare(job *fresh, problem *trouble) {
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    page_list pages = {.turn = &turn};
    json_object *images = fresh->request.source.images;
    for (size_t i = 0; i < length_of(images) && i < MAX_IMAGES && !trouble->status; i++) {
        felsic_document *file =
            pages_open(&pages, json_object_array_get_idx(images, i), i, trouble);
        if (file) pages_add(&pages, file, 1, fresh->request.model, trouble);
        felsic_document_free(file);
    }
    if (!trouble->status) job_prepare(fresh, pages.items, pages.count, trouble);
    pages_free(&pages);
}

/* Whatever is wrong with it is the client's fault, and has a message. */
static void check_refusal(const problem *trouble) {
    if (trouble->status && (trouble->status / 100 != 4 || !trouble->message[0])) abort();
    if (trouble->status) json_object_put(problem_json(trouble, false));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static void (*const READERS[])(request *, const fields *) = {
        openai_read_chat, openai_read_completion, ollama_read_chat, ollama_read_generate};
    static served_model model;
    if (!model.model) model = open_model();
    for (size_t i = 0; i < COUNT_OF(READERS); i++) {
        problem trouble = {0};
        bytes body = {0};
        bytes_add(&body, data, size);
        fields given = {.object = parse_body(&body, &(size_t){0}, &trouble), .trouble = &trouble};
        job *fresh = job_create(&model, 0);
        if (given.object) READERS[i](&fresh->request, &given);
        if (!trouble.status) prepare(fresh, &trouble);
        check_refusal(&trouble);
        job_free(fresh);
        json_object_put(given.object);
        bytes_free(&body);
        if (!given.object) break;
    }
    return 0;
}
