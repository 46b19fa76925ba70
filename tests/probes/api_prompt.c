/* probe_api_prompt FOLDER < REQUEST
 *
 * REQUEST is {"chat"}, {"prefix", "suffix"} or {"image": path}. Prints the prompt's tokens and
 * their bytes in hexadecimal, or the image's plan. */
#include "base/json.h"
#include "probe.h"

static void print_plan(const felsic_model *model, const char *path) {
    felsic_image *image = read_image(path);
    felsic_image_plan plan;
    require(felsic_model_plan_image(model, image, &plan, &error));
    printf("{\"size\": [%d, %d], \"grid\": [%d, %d], \"tiles\": %d, \"rows\": %d}\n", plan.width,
           plan.height, plan.grid_columns, plan.grid_rows, plan.tile_count, plan.rows);
    felsic_image_free(image);
}

static void print_prompt(const felsic_model *model, felsic_prompt *prompt) {
    require(prompt);
    int count;
    const int32_t *ids = felsic_prompt_tokens(prompt, &count);
    printf("{\"ids\": [");
    for (int i = 0; i < count; i++) printf("%s%d", i ? ", " : "", ids[i]);
    printf("], \"bytes\": \"");
    for (int i = 0; i < count; i++) {
        size_t length;
        const char *bytes = felsic_model_token_bytes(model, ids[i], &length);
        for (size_t k = 0; k < length; k++) printf("%02x", (unsigned char)bytes[k]);
    }
    printf("\"}\n");
    felsic_prompt_free(prompt);
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    felsic_model *model = open_model(argv[1], "f32", (felsic_options){.threads = 1});
    json_object *request = json_object_from_fd(0);
    const char *chat = json_string_member(request, "chat");
    const char *prefix = json_string_member(request, "prefix");
    const char *suffix = json_string_member(request, "suffix");
    if (chat)
        print_prompt(model, felsic_prompt_chat(model, chat, NULL, 0, &error));
    else if (prefix && suffix)
        print_prompt(model, felsic_prompt_infill(model, prefix, strlen(prefix), suffix,
                                                 strlen(suffix), &error));
    else
        print_plan(model, json_string_member(request, "image"));
    json_object_put(request);
    felsic_model_free(model);
    return 0;
}
