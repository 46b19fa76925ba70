/* felsic bench: wall-clock speed of prefill and decode, on fresh sequences. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "commands.h"
#include "console.h"
#include "conversation.h"
#include "runner.h"
#include "timings.h"

enum { WARM_UP_PROMPT_TOKENS = 16, WARM_UP_DECODE_TOKENS = 2 };
static const char QUESTION[] = "What is the invoice total?";
static const char SECOND_QUESTION[] = "Who sent it, and on which date?";

typedef struct {
    felsic_prompt *prompt;
    felsic_sequence *sequence;
} lane;

/* One timed run of concurrent sequences. */
typedef struct {
    const runner *model;
    bool shows_timings, reuses;
    const conversation *talk; /* the prompt, or NULL for random tokens */
    int batch, prompt_tokens, decode_tokens;
    unsigned short random[3];
    lane *lanes; /* [batch] */
    double prepare_seconds, read_seconds, vision_seconds, decode_seconds;
    double decoded_tokens, decoded_bytes;
    double read_operations[FELSIC_OPERATION_COUNT]; /* until the first lane's first token */
} trial;

/* The state of all lanes together. */
typedef struct {
    int running, waiting; /* the waiting are running but have no token yet */
    double tokens;
    double attended; /* cached positions that the running will read in their next step */
    double vision_seconds;
} survey;

static felsic_prompt *random_prompt(trial *self, felsic_error *error) {
    const felsic_info *info = self->model->info;
    int32_t *ids = must(calloc((size_t)self->prompt_tokens, sizeof *ids));
    for (int i = 0; i < self->prompt_tokens; i++) {
        ids[i] = (int32_t)(nrand48(self->random) % info->vocab_size);
        if (ids[i] == info->image_token) ids[i] = (ids[i] + 1) % info->vocab_size;
    }
    felsic_prompt *prompt =
        felsic_prompt_from_tokens(self->model->model, ids, (size_t)self->prompt_tokens, error);
    free(ids);
    return prompt;
}

static bool check_fit(const trial *self, felsic_error *error) {
    int context = self->model->info->context;
    if (self->prompt_tokens <= context - self->decode_tokens) return true;
    return fail(error, "%d prompt tokens and %d to decode do not fit in the context of %d",
                self->prompt_tokens, self->decode_tokens, context);
}

static bool start_lane(trial *self, lane *fresh, felsic_error *error) {
    if (self->talk) {
        fresh->prompt = conversation_prompt(self->talk, self->model->model, error);
        if (fresh->prompt) felsic_prompt_tokens(fresh->prompt, &self->prompt_tokens);
    } else if (check_fit(self, error)) {
        fresh->prompt = random_prompt(self, error);
    }
    if (!fresh->prompt || !check_fit(self, error)) return false;
    /* No cap, so that a lane that got ahead during prefill keeps the batch full. */
    felsic_request request = {.sampling = {.top_p = 1, .repetition_penalty = 1},
                              .max_tokens = -1,
                              .ignore_eos = true,
                              .no_speculation = true,
                              .no_reuse = !self->reuses,
                              .adapter = self->model->adapter};
    fresh->sequence = felsic_sequence_create(self->model->engine, error);
    return fresh->sequence &&
           felsic_sequence_start(fresh->sequence, fresh->prompt, &request, error);
}

static bool take_survey(const trial *self, survey *all, felsic_error *error) {
    *all = (survey){0};
    for (int i = 0; i < self->batch; i++) {
        felsic_state state = felsic_sequence_state(self->lanes[i].sequence);
        if (!check_state(&state, error)) return false;
        all->tokens += state.token_count;
        all->vision_seconds += state.seconds[FELSIC_VISION];
        if (state.finish != FELSIC_RUNNING) continue;
        all->running++;
        all->attended += state.prompt_tokens + state.token_count;
        if (state.token_count == 0 && all->waiting++ == 0) show_reading(&state);
    }
    return true;
}

static bool time_prefill(trial *self, survey *all, felsic_error *error) {
    double began = seconds_now();
    for (int i = 0; i < self->batch; i++)
        if (!start_lane(self, &self->lanes[i], error)) return false;
    self->prepare_seconds += seconds_now() - began;
    began = seconds_now();
    do {
        if (!take_survey(self, all, error)) return false;
    } while (all->waiting && felsic_engine_step(self->model->engine));
    self->read_seconds = seconds_now() - began;
    self->vision_seconds = all->vision_seconds;
    return true;
}

static bool time_decode(trial *self, survey *all, felsic_error *error) {
    const felsic_info *info = self->model->info;
    double began = seconds_now(), wanted = (double)self->decode_tokens * self->batch;
    while (all->running && self->decoded_tokens < wanted) {
        progress_count("decode", (int)(self->decoded_tokens / self->batch), self->decode_tokens);
        survey before = *all;
        felsic_engine_step(self->model->engine);
        if (!take_survey(self, all, error)) return false;
        double advanced = all->tokens - before.tokens;
        double positions = before.attended * advanced / before.running;
        self->decoded_tokens += advanced;
        self->decoded_bytes += (double)info->decode_bytes +
                               positions * (double)info->kv_bytes_per_token +
                               advanced * (double)info->state_bytes;
    }
    self->decode_seconds = seconds_now() - began;
    return true;
}

static bool run_trial(trial *self, felsic_error *error) {
    self->lanes = must(calloc((size_t)self->batch, sizeof *self->lanes));
    survey all;
    bool succeeded = time_prefill(self, &all, error) && time_decode(self, &all, error);
    if (succeeded) {
        felsic_state first = felsic_sequence_state(self->lanes[0].sequence);
        for (int i = 0; i < FELSIC_OPERATION_COUNT; i++)
            self->read_operations[i] = first.costs[FELSIC_VISION][i].operations +
                                       first.costs[FELSIC_PREFILL][i].operations;
        if (self->shows_timings) print_timings(self->model, &first);
    }
    for (int i = 0; i < self->batch; i++) {
        felsic_sequence_free(self->lanes[i].sequence);
        felsic_prompt_free(self->lanes[i].prompt);
    }
    free(self->lanes);
    self->lanes = NULL;
    return succeeded;
}

/* Brings the decoder's weights into memory and wakes the threads. */
static bool warm_up(const runner *model, felsic_error *error) {
    trial brief = {.model = model, .batch = 1, .prompt_tokens = 1, .random = {1}};
    if (model->info->context > WARM_UP_PROMPT_TOKENS + WARM_UP_DECODE_TOKENS) {
        brief.prompt_tokens = WARM_UP_PROMPT_TOKENS;
        brief.decode_tokens = WARM_UP_DECODE_TOKENS;
    }
    return run_trial(&brief, error);
}

/* On Linux, getrusage() would give the peak of the program that started us, if that is higher. */
static int64_t peak_resident_bytes(void) {
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    int64_t kibibytes = usage.ru_maxrss;
    FILE *status = fopen("/proc/self/status", "r");
    for (char line[256]; status && fgets(line, sizeof line, status);)
        if (strncmp(line, "VmHWM:", 6) == 0) kibibytes = strtoll(line + 6, NULL, 10);
    if (status) fclose(status);
    return kibibytes * 1024;
}

/* Asks about the same images again, in a new conversation. */
static bool time_second_question(const trial *first, double *seconds, felsic_error *error) {
    conversation talk = {.images = first->talk->images}; /* borrowed: a pipe cannot be read twice */
    trial second = {.model = first->model, .talk = &talk, .batch = 1, .reuses = true};
    double began = seconds_now();
    conversation_add(&talk, first->model->model, "user", SECOND_QUESTION, strlen(SECOND_QUESTION));
    bool succeeded = run_trial(&second, error);
    *seconds = seconds_now() - began;
    json_object_put(talk.messages);
    return succeeded;
}

static void print_figures(const trial *timed, double second_question_seconds,
                          const arguments *args) {
    const felsic_info *info = timed->model->info;
    json_object *result = must(json_object_new_object());
    put_string(result, "cpu", info->cpu);
    put_integer(result, "threads", info->threads);
    put_string(result, "precision", precision_word(args->options.precision));
    put_integer(result, "batch", timed->batch);
    put_integer(result, "prompt_tokens", timed->prompt_tokens);
    put_integer(result, "decode_tokens", (int64_t)timed->decoded_tokens / timed->batch);
    put_number(result, "load_s", timed->model->load_seconds);
    put_number(result, "vision_s", timed->vision_seconds);
    put_number(result, "first_token_s", timed->prepare_seconds + timed->read_seconds);
    if (timed->reuses) put_number(result, "second_question_s", second_question_seconds);
    put_number(result, "prefill_tps",
               per_second((double)timed->prompt_tokens * timed->batch,
                          timed->read_seconds - timed->vision_seconds));
    put_number(result, "decode_tps", per_second(timed->decoded_tokens, timed->decode_seconds));
    put_number(result, "decode_bytes_per_second",
               per_second(timed->decoded_bytes, timed->decode_seconds));
    put_number(result, "matmul_operations", timed->read_operations[FELSIC_MATMUL]);
    put_number(result, "attention_operations", timed->read_operations[FELSIC_ATTENTION]);
    put_integer(result, "weight_bytes", (int64_t)info->weight_bytes);
    put_integer(result, "peak_rss_bytes", peak_resident_bytes());
    print_result(result, args->json);
}

bool bench_command(const arguments *args, felsic_error *error) {
    runner model = {0};
    conversation talk = {0};
    trial timed = {.model = &model,
                   .shows_timings = args->timings,
                   .batch = args->batch,
                   .prompt_tokens = args->prompt_tokens,
                   .decode_tokens = args->decode_tokens,
                   .random = {2}};
    double began = seconds_now();
    bool succeeded = open_documents(&talk.images, args, error);
    timed.prepare_seconds = seconds_now() - began;
    felsic_options options = args->options;
    options.step_seconds = -1;
    succeeded =
        succeeded && runner_open(&model, args->model, requested_adapter(args), options, error);
    began = seconds_now();
    succeeded = succeeded && render_documents(&talk.images, model.model, error);
    timed.prepare_seconds += seconds_now() - began;
    if (succeeded && talk.images.count) {
        conversation_add(&talk, model.model, "user", QUESTION, strlen(QUESTION));
        timed.talk = &talk;
        timed.reuses = timed.batch == 1; /* a lone first request has nothing to find */
    }
    double again = 0;
    succeeded = succeeded && warm_up(&model, error) && run_trial(&timed, error) &&
                (!timed.reuses || time_second_question(&timed, &again, error));
    if (succeeded) print_figures(&timed, again, args);
    runner_close(&model);
    conversation_free(&talk);
    return succeeded;
}
