/* answer FOLDER: streams a model's answer to one question. */
#include <stdio.h>

#include "felsic.h"

static const char MESSAGES[] = "[{\"role\": \"user\", \"content\": \"What is granite made of?\"}]";

static bool stream(felsic_engine *engine, const felsic_sequence *sequence, felsic_error *error) {
    felsic_state state = {0};
    for (size_t shown = 0; felsic_engine_step(engine); shown = state.text_length) {
        state = felsic_sequence_state(sequence);
        fwrite(state.text + shown, 1, state.text_length - shown, stdout);
        fflush(stdout);
    }
    if (state.error) *error = *state.error;
    return !state.error;
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    felsic_error error;
    felsic_model *model = felsic_model_open(argv[1], NULL, &error);
    felsic_prompt *prompt = model ? felsic_prompt_chat(model, MESSAGES, NULL, 0, &error) : NULL;
    felsic_engine *engine = prompt ? felsic_engine_create(model, &error) : NULL;
    felsic_sequence *sequence = engine ? felsic_sequence_create(engine, &error) : NULL;
    bool answered =
        sequence &&
        felsic_sequence_start(sequence, prompt, &felsic_model_info(model)->defaults, &error) &&
        stream(engine, sequence, &error);
    fprintf(answered ? stdout : stderr, "%s\n", answered ? "" : error.message);
    felsic_sequence_free(sequence);
    felsic_engine_free(engine);
    felsic_prompt_free(prompt);
    felsic_model_free(model);
    return !answered;
}
