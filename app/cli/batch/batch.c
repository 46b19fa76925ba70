/* felsic batch: a record for each page of many files. */
#include <stdlib.h>

#include "batch/exports.h"
#include "batch/tally.h"
#include "commands.h"
#include "console.h"
#include "heap.h"
#include "input.h"
#include "runner.h"

typedef struct {
    const arguments *args;
    input_bytes schema;
    felsic_inputs *inputs;
    journal records;
    runner model;
    felsic_batch *batch;
    tally count;
} batch_run;

static void show_listing(void *user, uint64_t done, uint64_t total) {
    (void)user;
    progress_count("files", (int)done, (int)total);
}

static bool list_inputs(batch_run *self, felsic_error *error) {
    const string_list *paths = &self->args->operands;
    self->inputs = felsic_inputs_open(paths->items, paths->count, self->args->pages, show_listing,
                                      NULL, error);
    if (!self->inputs) return false;
    int others = felsic_inputs_passed_over(self->inputs);
    self->count.pages = felsic_inputs_count(self->inputs);
    if (self->count.pages == 0) return fail(error, "the inputs hold no PDF, image or request");
    if (others)
        tell_user("passing over %d file%s neither PDF nor image", others,
                  others == 1 ? " that is" : "s that are");
    return true;
}

static bool create_batch(batch_run *self, felsic_error *error) {
    const arguments *args = self->args;
    felsic_options loading = args->options;
    loading.step_seconds = -1; /* nobody waits on a stream */
    if (!runner_open(&self->model, args->model, requested_adapter(args), loading, error))
        return false;
    felsic_request request = requested_answer(args, &self->model.info->defaults);
    /* Not a random one, so that a rerun goes on as the first would have. */
    request.sampling.seed = args->request.sampling.seed;
    request.adapter = self->model.adapter;
    felsic_batch_options options = {.task = args->job.task,
                                    .prompt = args->job.prompt,
                                    .system = args->system,
                                    .schema = self->schema.data,
                                    .request = &request,
                                    .parallel = args->job.parallel,
                                    .keep_loops = args->job.keep_loops};
    self->batch = felsic_batch_create(self->model.model, self->model.engine, &options, error);
    return self->batch != NULL;
}

/* A kill may have come between an input's last record and its export. */
static bool resume(batch_run *self, felsic_error *error) {
    if (!journal_resume(&self->records, self->batch, self->inputs, error)) return false;
    for (int index = 0; index < self->count.pages; index++) {
        if (!journal_has(&self->records, index)) continue;
        const char *line = journal_read(&self->records, index, error);
        if (!line) return false;
        json_object *record = parse_line(line);
        tally_add(&self->count, record, true);
        json_object_put(record);
    }
    for (int index = 0; index < self->count.pages;)
        if (!export_input(self->args, self->inputs, &self->records, index, &index, error))
            return false;
    return true;
}

static bool start_page(batch_run *self, int index, felsic_error *error) {
    char *item = felsic_inputs_item(self->inputs, index, error);
    bool started = item && felsic_batch_add(self->batch, item, error);
    free(item);
    return started;
}

static bool keep_record(batch_run *self, const char *line, felsic_error *error) {
    json_object *record = parse_line(line);
    const char *input = json_object_get_string(json_object_object_get(record, "input"));
    int page = json_object_get_int(json_object_object_get(record, "page")), end;
    int index = input ? felsic_inputs_find(self->inputs, input, page) : -1;
    tally_add(&self->count, record, false);
    json_object_put(record);
    if (index < 0) return fail(error, "a record belongs to no input: %.200s", line);
    if (self->records.stream) progress_erase();
    return journal_append(&self->records, index, line, error) &&
           export_input(self->args, self->inputs, &self->records, index, &end, error);
}

static bool work(batch_run *self, felsic_error *error) {
    tally *count = &self->count;
    count->began = count->told = seconds_now();
    for (int next = 0; count->resumed + count->done < count->pages;) {
        tally_show(count, felsic_batch_progress(self->batch));
        for (; next < count->pages && felsic_batch_room(self->batch); next++)
            if (!journal_has(&self->records, next) && !start_page(self, next, error)) return false;
        felsic_engine_step(self->model.engine);
        for (const char *line; (line = felsic_batch_take(self->batch));)
            if (!keep_record(self, line, error)) return false;
    }
    return journal_sort(&self->records, error);
}

bool batch_command(const arguments *args, felsic_error *error) {
    heap_keep_small();
    batch_run self = {.args = args};
    const char *folder = args->job.export_folder;
    bool finished = (!args->schema || read_schema_file(args->schema, &self.schema, error)) &&
                    list_inputs(&self, error) &&
                    (!folder || make_parents(format_path("%s/", folder).text, error)) &&
                    journal_open(&self.records, args->job.output, error) &&
                    create_batch(&self, error) && resume(&self, error) && work(&self, error);
    if (finished) tally_conclude(&self.count, args->json);
    felsic_batch_free(self.batch);
    runner_close(&self.model);
    journal_close(&self.records);
    felsic_inputs_free(self.inputs);
    free(self.schema.data);
    return finished &&
           (!self.count.failed || fail(error, "%d of %d pages failed; a rerun tries them again",
                                       self.count.failed, self.count.pages));
}
