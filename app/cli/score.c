/* felsic score: perplexity, agreement with another precision, and logits. */
#include <math.h>
#include <stdlib.h>

#include "commands.h"
#include "console.h"
#include "input.h"
#include "likelihood.h"
#include "npy.h"
#include "runner.h"

typedef struct {
    input_bytes text;
    image_list images;
    npy_file logits;
    runner model, against; /* the second stays zeroed without --against */
    const int32_t *tokens;
    int rows;
    likelihood total;
} scoring;

static bool begin_reading(runner *reader, scoring *job, const arguments *args,
                          felsic_precision precision, felsic_error *error) {
    felsic_options options = args->options;
    options.precision = precision;
    if (!runner_open(reader, args->model, requested_adapter(args), options, error) ||
        !render_documents(&job->images, reader->model, error))
        return false;
    felsic_request request = reader->info->defaults;
    request.max_tokens = 0;
    request.prompt_logits = true;
    felsic_prompt *prompt = felsic_prompt_raw(reader->model, job->text.data, job->text.length,
                                              job->images.items, job->images.count, error);
    return runner_start(reader, prompt, &request, error);
}

/* Steps over image tiles, up to the block of logits that starts at `position`. */
static bool next_block(runner *reader, int position, felsic_state *state, felsic_error *error) {
    do {
        if (!runner_step(reader, state, error)) return false;
        if (state->logit_rows > 0 && state->logit_position == position) return true;
    } while (state->finish == FELSIC_RUNNING);
    return fail(error, "the model gave no logits for row %d", position);
}

static bool score_block(scoring *job, int *position, felsic_error *error) {
    const felsic_info *info = job->model.info;
    felsic_state ours, theirs = {0};
    if (!next_block(&job->model, *position, &ours, error)) return false;
    if (job->against.model) {
        if (!next_block(&job->against, *position, &theirs, error)) return false;
        if (theirs.logit_rows != ours.logit_rows)
            return fail(error, "the two precisions gave different blocks at row %d", *position);
    }
    int end = *position + ours.logit_rows;
    logit_block block = {.logits = ours.logits,
                         .reference = theirs.logits,
                         .targets = job->tokens + *position + 1,
                         .rows = ours.logit_rows - (end == job->rows), /* the last has no target */
                         .vocab_size = info->vocab_size,
                         .skipped_target = info->image_token};
    add_likelihood(&job->total, &block, info->threads);
    *position = end;
    size_t values = (size_t)ours.logit_rows * (size_t)info->vocab_size;
    return !job->logits.stream || npy_append(&job->logits, ours.logits, values, error);
}

static bool score_rows(scoring *job, felsic_error *error) {
    job->tokens = felsic_prompt_tokens(job->model.prompt, &job->rows);
    if (job->logits.stream &&
        !npy_write_shape(&job->logits, job->rows, job->model.info->vocab_size, error))
        return false;
    for (int position = 0; position < job->rows;)
        if (!score_block(job, &position, error)) return false;
    if (job->logits.stream) return npy_finish(&job->logits, error);
    return job->total.rows > 0 ||
           fail(error, "nothing to score: the text needs a token after its first row");
}

static void print_scores(const scoring *job, bool as_json) {
    double rows = job->total.rows;
    json_object *result = must(json_object_new_object());
    put_number(result, "perplexity", exp(job->total.surprise / rows));
    if (job->against.model) {
        put_number(result, "mean_kl", job->total.divergence / rows);
        put_number(result, "top1", job->total.agreements / rows);
    }
    put_integer(result, "rows", job->rows);
    put_integer(result, "scored_rows", job->total.rows);
    print_result(result, as_json);
}

static bool prepare(scoring *job, const arguments *args, felsic_error *error) {
    if (!read_text(args->operand, &job->text, error)) return false;
    if (job->text.length == 0) return fail(error, "%s: the text is empty", args->operand);
    return open_documents(&job->images, args, error) &&
           (!args->logits || npy_create(&job->logits, args->logits, error)) &&
           begin_reading(&job->model, job, args, args->options.precision, error) &&
           (!was_given(args, "--against") ||
            begin_reading(&job->against, job, args, args->against, error));
}

bool score_command(const arguments *args, felsic_error *error) {
    scoring job = {0};
    bool succeeded = prepare(&job, args, error) && score_rows(&job, error);
    if (succeeded) print_scores(&job, args->json);
    runner_close(&job.against);
    runner_close(&job.model);
    npy_discard(&job.logits);
    keep_first_images(&job.images, 0);
    free(job.text.data);
    return succeeded;
}
