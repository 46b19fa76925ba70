/* The public calls that only hand over to a layer below. */
#include <stdlib.h>
#include <string.h>

#include "api/model.h"
#include "base/plain_locale.h"
#include "engine/engine.h"
#include "image/pixels.h"
#include "inspect/inspect.h"

const char *felsic_version(void) {
    return FELSIC_VERSION;
}

felsic_tokenizer *felsic_tokenizer_open(const char *folder, felsic_error *error) {
    return tokenizer_load(folder, error);
}

void felsic_tokenizer_free(felsic_tokenizer *tokenizer) {
    tokenizer_free(tokenizer);
}

bool felsic_tokenize(const felsic_tokenizer *tokenizer, const char *text, size_t length,
                     int32_t **ids, size_t *count, felsic_error *error) {
    tokenizer_input input = {.text = text, .length = length, .add_special_tokens = true};
    buffer encoded = {0};
    bool ok = tokenizer_encode(tokenizer, &input, &encoded, error);
    if (!ok) buffer_free(&encoded);
    *ids = (int32_t *)encoded.data;
    *count = encoded.length / sizeof **ids;
    return ok;
}

felsic_image *felsic_image_decode(const void *bytes, size_t size, const char *name,
                                  felsic_error *error) {
    felsic_image *image = allocate(1, sizeof *image, "the image", error);
    if (image && image_decode(bytes, size, image, error)) return image;
    error_prefix(error, name);
    free(image);
    return NULL;
}

felsic_image *felsic_image_from_pixels(const void *rgb, int width, int height,
                                       felsic_error *error) {
    felsic_image *image = allocate(1, sizeof *image, "the image", error);
    if (!image || !image_allocate(image, width, height, 3, error)) {
        free(image);
        return NULL;
    }
    memcpy(image->pixels, rgb, (size_t)width * height * 3);
    return image;
}

void felsic_image_free(felsic_image *image) {
    if (image) image_release(image);
    free(image);
}

char *felsic_inspect(const char *path, const felsic_inspection *options, felsic_error *error) {
    locale_t hosts = enter_plain_locale();
    char *report = inspect_model(path, options, error);
    leave_plain_locale(hosts);
    return report;
}

felsic_adapter *felsic_adapter_open(const felsic_model *model, const char *folder,
                                    felsic_error *error) {
    return adapter_load(&model->checkpoint, folder, error);
}

void felsic_adapter_free(felsic_adapter *adapter) {
    adapter_free(adapter);
}

felsic_grammar *felsic_grammar_create(const felsic_model *model, const felsic_rules *rules,
                                      felsic_error *error) {
    return grammar_create(&model->speech, rules, error);
}

void felsic_grammar_free(felsic_grammar *grammar) {
    grammar_free(grammar);
}

felsic_engine *felsic_engine_create(const felsic_model *model, felsic_error *error) {
    return engine_create(&model->checkpoint, model->tokenizer, &model->speech, error);
}

void felsic_engine_free(felsic_engine *engine) {
    engine_free(engine);
}

bool felsic_engine_step(felsic_engine *engine) {
    return engine_step(engine);
}

felsic_sequence *felsic_sequence_create(felsic_engine *engine, felsic_error *error) {
    return engine_add_sequence(engine, error);
}

void felsic_sequence_free(felsic_sequence *sequence) {
    engine_remove_sequence(sequence);
}

bool felsic_sequence_start(felsic_sequence *sequence, const felsic_prompt *prompt,
                           const felsic_request *request, felsic_error *error) {
    return sequence_start(sequence, prompt, request, error);
}

felsic_state felsic_sequence_state(const felsic_sequence *sequence) {
    return sequence->state;
}
