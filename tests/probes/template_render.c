/* Renders chat templates. Each line of stdin is a JSON object with "folder", "vision", "messages",
 * "variables" and "add_generation_prompt". Each answer is a line "STATUS LENGTH" and then LENGTH
 * bytes: a message, or else the prompt followed by as many untrusted flags. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "text/template/chat_template.h"

static bool flag(json_object *request, const char *name) {
    return json_object_get_boolean(json_member(request, name));
}

static bool render(json_object *request, buffer *text, buffer *untrusted, felsic_error *error) {
    chat_template *loaded =
        chat_template_load(json_string_member(request, "folder"), flag(request, "vision"), error);
    chat_input input = {json_member(request, "messages"), json_member(request, "variables"),
                        flag(request, "add_generation_prompt")};
    bool rendered = loaded && chat_template_render(loaded, &input, text, untrusted, error);
    chat_template_free(loaded);
    return rendered;
}

static void answer(const char *line, size_t length) {
    felsic_error error = {0};
    buffer text = {0}, untrusted = {0};
    json_object *request = json_parse(line, length, json_type_object, &error);
    if (request && render(request, &text, &untrusted, &error)) {
        printf("%d %zu\n", FELSIC_OK, text.length + untrusted.length);
        fwrite(text.data, 1, text.length, stdout);
        fwrite(untrusted.data, 1, untrusted.length, stdout);
    } else {
        printf("%d %zu\n%s", error.status, strlen(error.message), error.message);
    }
    fflush(stdout);
    json_object_put(request);
    buffer_free(&text);
    buffer_free(&untrusted);
}

int main(void) {
    char *line = NULL;
    size_t capacity = 0;
    for (ssize_t length; (length = getline(&line, &capacity, stdin)) > 0;)
        answer(line, (size_t)length);
    free(line);
    return 0;
}
