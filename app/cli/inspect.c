/* felsic inspect: explains and checks a model without loading its weights. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "commands.h"
#include "console.h"
#include "explanation.h"
#include "hub/hub.h"
#include "hub/sketch.h"
#include "input.h"

static json_object *inspect(const char *path, const felsic_inspection *options,
                            felsic_error *error) {
    char *text = felsic_inspect(path, options, error);
    json_object *report = text ? must(json_tokener_parse(text)) : NULL;
    free(text);
    return report;
}

/* The tensors' shapes are worth asking for only once all else has passed. */
static json_object *inspect_on_hub(const char *id, felsic_inspection options, felsic_error *error) {
    path_name folder, sketches = {""};
    if (!hub_resolve(id, HUB_DESCRIPTION, &folder, error)) return NULL;
    options.weights = sketches.text;
    json_object *report = inspect(folder.text, &options, error);
    if (!json_object_get_boolean(json_object_object_get(report, "runnable"))) return report;
    felsic_error problem;
    if (sketch_folder_create(&sketches, &problem) &&
        hub_sketch_weights(id, sketches.text, &problem)) {
        json_object_put(report);
        report = inspect(folder.text, &options, error);
    } else {
        tell_user("the tensors were not checked: %s", problem.message);
    }
    sketch_folder_remove(&sketches);
    return report;
}

bool inspect_command(const arguments *args, felsic_error *error) {
    felsic_inspection options = {.context = args->options.context,
                                 .tp = args->tp,
                                 .image_width = args->image.width,
                                 .image_height = args->image.height};
    felsic_image *image = NULL;
    if (args->image.file && !(image = read_first_page(args->image.file, error))) return false;
    options.image = image;
    json_object *report = access(args->model, F_OK) == 0
                              ? inspect(args->model, &options, error)
                              : inspect_on_hub(args->model, options, error);
    felsic_image_free(image);
    if (!report) return false;
    progress_erase();
    if (args->json)
        puts(compact_json(report));
    else
        print_explanation(report);
    json_object_put(report);
    return true;
}
