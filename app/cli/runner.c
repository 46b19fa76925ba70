#include "runner.h"

#include "console.h"
#include "hub/hub.h"

static void show_packing(void *user, uint64_t done, uint64_t total) {
    (void)user;
    progress_bytes("packing weights", done, total);
}

bool runner_open(runner *self, const char *model, const char *adapter, felsic_options options,
                 felsic_error *error) {
    *self = (runner){0};
    path_name folder, adapter_folder;
    if ((adapter && !hub_resolve(adapter, HUB_ADAPTER, &adapter_folder, error)) ||
        !hub_resolve(model, HUB_MODEL, &folder, error))
        return false;
    double began = seconds_now();
    options.on_packing = show_packing;
    self->model = felsic_model_open(folder.text, &options, error);
    progress_erase();
    if (!self->model || (adapter && !(self->adapter = felsic_adapter_open(
                                          self->model, adapter_folder.text, error))))
        return false;
    self->info = felsic_model_info(self->model);
    self->engine = felsic_engine_create(self->model, error);
    if (self->engine) self->sequence = felsic_sequence_create(self->engine, error);
    self->load_seconds = seconds_now() - began;
    return self->sequence != NULL;
}

void runner_close(runner *self) {
    felsic_sequence_free(self->sequence);
    felsic_prompt_free(self->prompt);
    felsic_engine_free(self->engine);
    felsic_adapter_free(self->adapter);
    felsic_model_free(self->model);
}

bool runner_start(runner *self, felsic_prompt *prompt, const felsic_request *request,
                  felsic_error *error) {
    if (!prompt) return false;
    felsic_request adapted = *request;
    adapted.adapter = self->adapter;
    if (!felsic_sequence_start(self->sequence, prompt, &adapted, error)) {
        felsic_prompt_free(prompt);
        return false;
    }
    felsic_prompt_free(self->prompt);
    self->prompt = prompt;
    if (self->adapter && felsic_sequence_state(self->sequence).adapted_from < 0)
        tell_user("the prompt lacks the adapter's invocation, so the base model reads it alone");
    return true;
}

bool check_state(const felsic_state *state, felsic_error *error) {
    if (state->finish != FELSIC_FAILED) return true;
    *error = *state->error;
    return false;
}

void show_reading(const felsic_state *state) {
    if (state->tiles_done < state->tile_count)
        progress_count("image tiles", state->tiles_done, state->tile_count);
    else
        progress_count("prefill", state->prompt_done, state->prompt_tokens);
}

bool runner_step(runner *self, felsic_state *state, felsic_error *error) {
    *state = felsic_sequence_state(self->sequence);
    show_reading(state);
    felsic_engine_step(self->engine);
    *state = felsic_sequence_state(self->sequence);
    return check_state(state, error);
}
