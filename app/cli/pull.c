/* felsic pull: brings a model in the hub's cache up to date. */
#include <stdio.h>

#include "commands.h"
#include "console.h"
#include "hub/hub.h"

bool pull_command(const arguments *args, felsic_error *error) {
    path_name folder;
    hub_need need = args->no_update ? HUB_MODEL : HUB_NEWEST_MODEL;
    if (args->pulls_adapter) need = args->no_update ? HUB_ADAPTER : HUB_NEWEST_ADAPTER;
    if (!hub_resolve(args->model, need, &folder, error)) return false;
    if (args->json) {
        json_object *result = must(json_object_new_object());
        put_string(result, "folder", folder.text);
        print_result(result, true);
    } else {
        puts(folder.text);
    }
    return true;
}
