/* answer FOLDER FILE: streams a model's answer about an image, or the first page of a PDF. */
#include <stdio.h>

#include <felsic.h>

static const char CHAT[] = "[{\"role\": \"user\", \"content\": [{\"type\": \"image\"}, "
                           "{\"type\": \"text\", \"text\": \"What is the invoice total?\"}]}]";

int main(int argc, char **argv) {
    felsic_error error = {.message = "usage: answer FOLDER FILE"};
    felsic_document *file = argc == 3 ? felsic_document_open(argv[2], NULL, &error) : NULL;
    felsic_model *model = file ? felsic_model_open(argv[1], NULL, &error) : NULL;
    felsic_image *page = model ? felsic_document_render(file, 1, model, &error) : NULL;
    felsic_prompt *prompt = page ? felsic_prompt_chat(model, CHAT, &page, 1, &error) : NULL;
    felsic_engine *engine = prompt ? felsic_engine_create(model, &error) : NULL;
    felsic_sequence *sequence = engine ? felsic_sequence_create(engine, &error) : NULL;
    bool started = sequence && felsic_sequence_start(sequence, prompt,
                                                     &felsic_model_info(model)->defaults, &error);

    felsic_state state = {.error = started ? NULL : &error};
    for (size_t shown = 0; started && felsic_engine_step(engine); shown = state.text_length) {
        state = felsic_sequence_state(sequence);
        fwrite(state.text + shown, 1, state.text_length - shown, stdout);
        fflush(stdout);
    }
    fprintf(state.error ? stderr : stdout, "%s\n", state.error ? state.error->message : "");

    felsic_sequence_free(sequence);
    felsic_engine_free(engine);
    felsic_prompt_free(prompt);
    felsic_image_free(page);
    felsic_model_free(model);
    felsic_document_free(file);
    return state.error != NULL;
}
