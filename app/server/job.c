#include "server/job.h"

#include <stdlib.h>

#include "console.h"

job *job_create(const served_model *model, double began) {
    job *self = must(calloc(1, sizeof *self));
    request_init(&self->request, model);
    self->began = began;
    pthread_condattr_t clock;
    pthread_condattr_init(&clock);
    pthread_condattr_setclock(&clock, CLOCK_MONOTONIC);
    pthread_cond_init(&self->changed, &clock);
    pthread_condattr_destroy(&clock);
    return self;
}

static felsic_prompt *prompt_from_ids(const felsic_model *model, json_object *list,
                                      felsic_error *error) {
    size_t count = length_of(list);
    int32_t *ids = must(calloc(count + 1, sizeof *ids));
    bool whole = true;
    for (size_t i = 0; i < count; i++) {
        json_object *id = json_object_array_get_idx(list, i);
        whole = whole && json_object_is_type(id, json_type_int);
        ids[i] = json_object_get_int(id);
    }
    felsic_prompt *prompt = NULL;
    if (whole)
        prompt = felsic_prompt_from_tokens(model, ids, count, error);
    else
        describe_failure(error, "prompt has a list of tokens that are not all whole numbers");
    free(ids);
    return prompt;
}

static felsic_prompt *make_prompt(const request *asked, size_t index, felsic_image *const *images,
                                  int image_count, felsic_error *error) {
    const felsic_model *model = asked->model->model;
    const request_source *source = &asked->source;
    if (source->chat)
        return felsic_prompt_chat(model, compact_json(source->chat), images, image_count, error);
    json_object *given = json_object_array_get_idx(source->texts, index);
    if (!is_string(given)) return prompt_from_ids(model, given, error);
    const char *text = json_object_get_string(given);
    size_t length = (size_t)json_object_get_string_len(given);
    if (!source->suffix) return felsic_prompt_raw(model, text, length, images, image_count, error);
    return felsic_prompt_infill(model, text, length, json_object_get_string(source->suffix),
                                (size_t)json_object_get_string_len(source->suffix), error);
}

static bool make_grammar(job *self, felsic_error *error) {
    const felsic_rules *rules = &self->request.source.rules;
    if (!rules->schema && !rules->tools) return true;
    self->grammar = felsic_grammar_create(self->request.model->model, rules, error);
    self->request.answer.grammar = self->grammar;
    return self->grammar != NULL;
}

bool job_prepare(job *self, felsic_image *const *images, int image_count, problem *trouble) {
    const request *asked = &self->request;
    size_t prompt_count = asked->source.chat ? 1 : length_of(asked->source.texts);
    if (prompt_count * (size_t)asked->copies > MAX_ANSWERS) {
        refuse(trouble, 400, NULL, "the prompts and n ask for over %d answers", MAX_ANSWERS);
        return false;
    }
    felsic_error error;
    bool made = true;
    for (size_t i = 0; made && i < prompt_count; i++)
        made = (self->prompts[i] = make_prompt(asked, i, images, image_count, &error)) != NULL;
    if (!made || !make_grammar(self, &error)) {
        refuse_as_library(trouble, &error);
        return false;
    }
    self->answer_count = (int)prompt_count * asked->copies;
    self->answers = must(calloc((size_t)self->answer_count + 1, sizeof *self->answers));
    return true;
}

void job_free(job *self) {
    if (!self) return;
    for (int i = 0; i < self->answer_count; i++) news_free(&self->answers[i].pending);
    free(self->answers);
    felsic_grammar_free(self->grammar);
    for (int i = 0; i < MAX_ANSWERS; i++) felsic_prompt_free(self->prompts[i]);
    request_free(&self->request);
    pthread_cond_destroy(&self->changed);
    free(self);
}
