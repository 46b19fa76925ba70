/* /metrics, in Prometheus's text format. */
#include <inttypes.h>
#include <stdlib.h>

#include "server/routes.h"
#include "server/worker.h"

typedef struct {
    const char *name, *type;
    size_t offset; /* in worker_figures */
    const char *help;
} metric;

#define AT(member) offsetof(worker_figures, member)

static const metric REQUESTS = {"felsic_requests_total", "counter", 0,
                                "Requests that have ended. Status 499 is a client that left."};

static const metric PER_MODEL[] = {
    {"felsic_answers_running", "gauge", AT(running), "Answers in the engine."},
    {"felsic_answers_waiting", "gauge", AT(waiting), "Answers in the queue."},
    {"felsic_prompt_tokens_total", "counter", AT(prompt_tokens),
     "Prompt tokens read, the cached included."},
    {"felsic_cached_tokens_total", "counter", AT(cached_tokens),
     "Prompt tokens that the prefix cache had."},
    {"felsic_generated_tokens_total", "counter", AT(generated_tokens), "Tokens generated."},
    {"felsic_image_tiles_total", "counter", AT(image_tiles), "Image tiles encoded."},
    {"felsic_first_token_seconds", "histogram", AT(first_token),
     "From a request's arrival to an answer's first token."},
    {"felsic_answer_seconds", "histogram", AT(whole_answer),
     "From a request's arrival to an answer's end."},
};

static void introduce(bytes *page, const metric *row) {
    bytes_print(page, "# HELP %s %s\n# TYPE %s %s\n", row->name, row->help, row->name, row->type);
}

static void write_requests(bytes *page, traffic *all) {
    bytes tally = traffic_tally(all);
    const tally_row *rows = (const tally_row *)tally.data;
    introduce(page, &REQUESTS);
    for (size_t i = 0; i < tally.length / sizeof *rows; i++)
        bytes_print(page, "%s{route=\"%s\",status=\"%d\"} %" PRIu64 "\n", REQUESTS.name,
                    rows[i].route, rows[i].status, rows[i].count);
    bytes_free(&tally);
}

static void write_histogram(bytes *page, const char *name, const char *id, const histogram *times) {
    for (int i = 0; i < HISTOGRAM_BUCKETS; i++) {
        bytes_print(page, "%s_bucket{model=\"%s\",le=\"", name, id);
        bytes_print(page, isinf(HISTOGRAM_BOUNDS[i]) ? "+Inf" : "%g", HISTOGRAM_BOUNDS[i]);
        bytes_print(page, "\"} %" PRIu64 "\n", times->within[i]);
    }
    bytes_print(page, "%s_sum{model=\"%s\"} %.6f\n", name, id, times->sum);
    bytes_print(page, "%s_count{model=\"%s\"} %" PRIu64 "\n", name, id,
                times->within[HISTOGRAM_BUCKETS - 1]);
}

static void write_value(bytes *page, const metric *row, const char *id,
                        const worker_figures *figures) {
    const void *value = (const char *)figures + row->offset;
    if (strcmp(row->type, "histogram") == 0)
        write_histogram(page, row->name, id, value);
    else
        bytes_print(page, "%s{model=\"%s\"} %" PRIu64 "\n", row->name, id,
                    *(const uint64_t *)value);
}

void handle_metrics(exchange *self, const fields *body) {
    (void)body;
    const model_list *models = &self->server->models;
    worker_figures *figures = must(calloc((size_t)models->base_count, sizeof *figures));
    for (int i = 0; i < models->base_count; i++)
        figures[i] = worker_measure(models->items[i].worker);
    bytes page = {0};
    write_requests(&page, &self->server->traffic);
    for (const metric *row = PER_MODEL; row < PER_MODEL + COUNT_OF(PER_MODEL); row++) {
        introduce(&page, row);
        for (int i = 0; i < models->base_count; i++)
            write_value(&page, row, models->items[i].id, &figures[i]);
    }
    exchange_send(self, 200, "text/plain; version=0.0.4; charset=utf-8", page.data, page.length);
    bytes_free(&page);
    free(figures);
}
