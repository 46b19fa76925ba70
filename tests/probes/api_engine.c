/* probe_api_engine FOLDER PRECISION THREADS [STEP_SECONDS PREFIX_BYTES] < SCRIPT
 *
 * SCRIPT is a JSON list of rounds, and a round is a list of requests that run together in one
 * engine:
 * {"text", "images": [path], "max_tokens", "temperature", "seed", "plain", "fresh", "steps",
 * "bias": [[id, value]], "top", "chat" in place of "text", "rules", "split", "eos", "adapter"}. A
 * request with "steps" is abandoned after that many. Prints a line of JSON for each request. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "answers.h"
#include "base/numbers.h"
#include "probe.h"

enum { MAX_REQUESTS = 32, MAX_IMAGES = 4, MAX_BIASES = 8 };

typedef struct {
    felsic_prompt *prompt;
    felsic_sequence *sequence;
    felsic_grammar *grammar;
    felsic_adapter *adapter;
    uint64_t logits_hash; /* of every row that a token was chosen from */
    int steps_left, top;
    int steps_taken, first_token_step;
} lane;

static int number(const json_object *request, const char *key) {
    return json_object_get_int(json_member(request, key));
}

static lane start(const felsic_model *model, felsic_engine *engine, const json_object *given) {
    json_object *paths = json_member(given, "images");
    felsic_image *images[MAX_IMAGES];
    int count = min_int(MAX_IMAGES, (int)json_list_length(paths));
    for (int i = 0; i < count; i++)
        images[i] = read_image(json_object_get_string(json_object_array_get_idx(paths, i)));
    const char *text = json_string_member(given, "text");
    lane self = {.steps_left = number(given, "steps")};
    self.prompt =
        text ? felsic_prompt_raw(model, text, strlen(text), images, count, &error)
             : felsic_prompt_chat(model, json_string_member(given, "chat"), images, count, &error);
    require(self.prompt);
    for (int i = 0; i < count; i++) felsic_image_free(images[i]);

    felsic_request request = felsic_model_info(model)->defaults;
    request.ignore_eos = !number(given, "eos");
    request.split_thinking = number(given, "split");
    if (json_member(given, "rules")) {
        felsic_rules rules = rules_from(json_member(given, "rules"));
        request.grammar = self.grammar = felsic_grammar_create(model, &rules, &error);
        require(self.grammar);
    }
    const char *adapter = json_string_member(given, "adapter");
    if (adapter) {
        request.adapter = self.adapter = felsic_adapter_open(model, adapter, &error);
        require(self.adapter);
    }
    request.max_tokens = number(given, "max_tokens");
    request.sampling.temperature = (float)json_object_get_double(json_member(given, "temperature"));
    request.sampling.seed = number(given, "seed");
    request.no_speculation = number(given, "plain");
    request.no_reuse = number(given, "fresh");
    request.top_logprobs = self.top = number(given, "top");
    felsic_token_value bias[MAX_BIASES];
    request.logit_bias = bias;
    request.logit_bias_count =
        min_int(MAX_BIASES, (int)json_list_length(json_member(given, "bias")));
    for (int i = 0; i < request.logit_bias_count; i++) {
        json_object *pair = json_object_array_get_idx(json_member(given, "bias"), i);
        bias[i].token = json_object_get_int(json_object_array_get_idx(pair, 0));
        bias[i].value = (float)json_object_get_double(json_object_array_get_idx(pair, 1));
    }
    self.sequence = felsic_sequence_create(engine, &error);
    require(self.sequence);
    require(felsic_sequence_start(self.sequence, self.prompt, &request, &error));
    return self;
}

static void report(lane *self, const felsic_state *state) {
    printf("{\"logits\": \"%jx\", \"reused\": %d, \"prompt\": %d, \"tiles\": %d, \"drafted\": %d, "
           "\"kept\": %d, \"tokens\": [",
           (uintmax_t)self->logits_hash, state->prompt_reused, state->prompt_tokens,
           state->tiles_done, state->drafted, state->drafts_kept);
    for (int i = 0; i < state->token_count; i++) printf("%s%d", i ? ", " : "", state->tokens[i]);
    printf("], \"steps\": %d, \"first_token_step\": %d, \"logprobs\": [", self->steps_taken,
           self->first_token_step);
    for (int i = 0; i < state->token_count && self->top; i++) {
        printf("%s[%.9g", i ? ", " : "", state->logprobs[i]);
        const felsic_token_value *top = state->top_logprobs + (size_t)i * self->top;
        for (int k = 0; k < self->top; k++) printf(", [%d, %.9g]", top[k].token, top[k].value);
        printf("]");
    }
    printf("], \"stopped\": %d, ", state->finish == FELSIC_STOPPED);
    print_parts(state);
    printf("}\n");
}

static void observe(lane *self, size_t vocab_size) {
    felsic_state state = felsic_sequence_state(self->sequence);
    if (state.error) error = *state.error;
    require(!state.error);
    self->steps_taken += state.finish == FELSIC_RUNNING;
    self->first_token_step += state.token_count == 0;
    for (size_t i = 0; i < state.logit_rows * vocab_size; i++) {
        uint32_t bits;
        memcpy(&bits, state.logits + i, sizeof bits);
        self->logits_hash = mix_bits(self->logits_hash + bits);
    }
    if (--self->steps_left != 0) return;
    felsic_sequence_free(self->sequence);
    self->sequence = NULL;
}

static void run_round(const felsic_model *model, felsic_engine *engine, const json_object *round) {
    lane lanes[MAX_REQUESTS];
    int count = min_int(MAX_REQUESTS, (int)json_list_length(round));
    for (int i = 0; i < count; i++)
        lanes[i] = start(model, engine, json_object_array_get_idx(round, i));
    while (felsic_engine_step(engine))
        for (int i = 0; i < count; i++)
            if (lanes[i].sequence) observe(&lanes[i], felsic_model_info(model)->vocab_size);
    for (int i = 0; i < count; i++) {
        felsic_state state =
            lanes[i].sequence ? felsic_sequence_state(lanes[i].sequence) : (felsic_state){0};
        report(&lanes[i], &state);
        felsic_sequence_free(lanes[i].sequence);
        felsic_prompt_free(lanes[i].prompt);
        felsic_grammar_free(lanes[i].grammar);
        felsic_adapter_free(lanes[i].adapter);
    }
}

int main(int argc, char **argv) {
    if (argc != 4 && argc != 6) return 2;
    felsic_options options = {.threads = (int)strtol(argv[3], NULL, 10), .step_seconds = -1};
    if (argc == 6) {
        options.step_seconds = strtod(argv[4], NULL);
        options.prefix_bytes = strtoull(argv[5], NULL, 10);
    }
    felsic_model *model = open_model(argv[1], argv[2], options);
    felsic_engine *engine = felsic_engine_create(model, &error);
    json_object *script = json_object_from_fd(0);
    require(engine && script);
    for (size_t i = 0; i < json_list_length(script); i++)
        run_round(model, engine, json_object_array_get_idx(script, i));
    json_object_put(script);
    felsic_engine_free(engine);
    felsic_model_free(model);
    return 0;
}
