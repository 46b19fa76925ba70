/* bench_interface_c JOB.json: the C column of interfaces.py. It loads and warms up, prints an empty
 * line, waits for one, does the job, and prints its result as a line of JSON. */
#include <json-c/json.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <felsic.h>

enum { MOST_PAGES = 32, MOST_STOPS = 64 };

static felsic_error error;
static json_object *job;

static void require(bool condition) {
    if (condition) return;
    fprintf(stderr, "%s\n", error.message);
    exit(1);
}

static const char *text_of(const char *key) {
    return json_object_get_string(json_object_object_get(job, key));
}

static double number_of(const char *key, double absent) {
    json_object *value = json_object_object_get(job, key);
    return value ? json_object_get_double(value) : absent;
}

static void await_start(void) {
    puts("");
    fflush(stdout);
    getchar();
}

static void print_line(json_object *result) {
    puts(json_object_to_json_string(result));
    fflush(stdout);
    json_object_put(result);
}

static void tokenize(void) {
    felsic_tokenizer *tokenizer = felsic_tokenizer_open(text_of("folder"), &error);
    require(tokenizer);
    await_start();
    int32_t *ids;
    size_t count;
    const char *text = text_of("text");
    require(felsic_tokenize(tokenizer, text, strlen(text), &ids, &count, &error));
    print_line(json_object_new_uint64(count));
    free(ids);
    felsic_tokenizer_free(tokenizer);
}

static void read_options(felsic_request *request, const char *stops[MOST_STOPS]) {
    request->max_tokens = (int)number_of("max_tokens", 0);
    request->sampling = (felsic_sampling){
        .temperature = (float)number_of("temperature", 0),
        .top_k = (int)number_of("top_k", 0),
        .top_p = (float)number_of("top_p", 1),
        .repetition_penalty = (float)number_of("repetition_penalty", 1),
        .presence_penalty = (float)number_of("presence_penalty", 0),
        .seed = (uint64_t)number_of("seed", 0),
    };
    request->top_logprobs = (int)number_of("top_logprobs", 0);
    json_object *list = json_object_object_get(job, "stop");
    request->stop = stops;
    request->stop_count = list ? (int)json_object_array_length(list) : 0;
    for (int i = 0; i < request->stop_count; i++)
        stops[i] = json_object_get_string(json_object_array_get_idx(list, i));
}

static felsic_prompt *chat_prompt(const felsic_model *model) {
    felsic_image *pages[MOST_PAGES];
    int count = 0;
    if (text_of("file")) {
        felsic_document *file = felsic_document_open(text_of("file"), NULL, &error);
        require(file && felsic_document_render_all(file, model, pages, &error));
        felsic_document_pages(file, &count);
        felsic_document_free(file);
    }
    felsic_prompt *prompt = felsic_prompt_chat(model, text_of("chat"), pages, count, &error);
    while (count > 0) felsic_image_free(pages[--count]);
    return prompt;
}

/* Takes over the prompt. Gives the text, or for a call its arguments. */
static json_object *run(felsic_engine *engine, felsic_prompt *prompt,
                        const felsic_request *request) {
    require(prompt);
    felsic_sequence *sequence = felsic_sequence_create(engine, &error);
    require(sequence && felsic_sequence_start(sequence, prompt, request, &error));
    while (felsic_engine_step(engine)) continue;
    felsic_state state = felsic_sequence_state(sequence);
    if (state.error) error = *state.error;
    require(!state.error);
    json_object *result = state.call_count
                              ? json_tokener_parse(state.calls[0].arguments)
                              : json_object_new_string_len(state.text, (int)state.text_length);
    felsic_sequence_free(sequence);
    felsic_prompt_free(prompt);
    return result;
}

static json_object *answer(const felsic_model *model, felsic_engine *engine,
                           felsic_request request) {
    felsic_rules rules = {.schema = text_of("schema"), .tools = text_of("tools")};
    felsic_grammar *grammar = NULL;
    if (rules.schema || rules.tools)
        require((grammar = felsic_grammar_create(model, &rules, &error)));
    request.grammar = grammar;
    json_object *result = run(engine, chat_prompt(model), &request);
    felsic_grammar_free(grammar);
    return result;
}

/* Gives the count of records. */
static json_object *batch(const felsic_model *model, felsic_engine *engine,
                          const felsic_request *request) {
    const char *path = text_of("file");
    felsic_inputs *inputs = felsic_inputs_open(&path, 1, NULL, NULL, NULL, &error);
    felsic_batch_options options = {.prompt = text_of("text"), .request = request};
    felsic_batch *pages = inputs ? felsic_batch_create(model, engine, &options, &error) : NULL;
    require(pages);
    int count = felsic_inputs_count(inputs);
    for (int added = 0, taken = 0; taken < count;) {
        for (; added < count && felsic_batch_room(pages); added++) {
            char *item = felsic_inputs_item(inputs, added, &error);
            require(item && felsic_batch_add(pages, item, &error));
            free(item);
        }
        felsic_engine_step(engine);
        while (felsic_batch_take(pages)) taken++;
    }
    felsic_batch_free(pages);
    felsic_inputs_free(inputs);
    return json_object_new_int(count);
}

static json_object *perform(const felsic_model *model, felsic_engine *engine,
                            felsic_request request) {
    const char *command = text_of("command"), *text = text_of("text");
    if (strcmp(command, "run") == 0) return answer(model, engine, request);
    if (strcmp(command, "batch") == 0) return batch(model, engine, &request);
    request.prompt_logits = true;
    return run(engine, felsic_prompt_raw(model, text, strlen(text), NULL, 0, &error), &request);
}

static void use_model(void) {
    felsic_options options = {.threads = (int)number_of("threads", 0)};
    felsic_model *model = felsic_model_open(text_of("folder"), &options, &error);
    felsic_engine *engine = model ? felsic_engine_create(model, &error) : NULL;
    require(engine);
    felsic_request request = felsic_model_info(model)->defaults;
    felsic_adapter *adapter = NULL;
    if (text_of("adapter"))
        require((adapter = felsic_adapter_open(model, text_of("adapter"), &error)));
    request.adapter = adapter;
    request.max_tokens = 1;
    json_object_put(run(engine, felsic_prompt_raw(model, "~", 1, NULL, 0, &error), &request));
    const char *stops[MOST_STOPS];
    read_options(&request, stops);
    await_start();
    for (int left = (int)number_of("repeats", 1); left > 1; left--)
        json_object_put(perform(model, engine, request));
    print_line(perform(model, engine, request));
    felsic_engine_free(engine);
    felsic_adapter_free(adapter);
    felsic_model_free(model);
}

int main(int argc, char **argv) {
    if (argc != 2 || !(job = json_object_from_file(argv[1]))) return 2;
    if (strcmp(text_of("command"), "tokenize") == 0)
        tokenize();
    else
        use_model();
    json_object_put(job);
    return 0;
}
