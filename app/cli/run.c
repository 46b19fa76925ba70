/* felsic run: one answer, or a chat. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "answer.h"
#include "chat.h"
#include "commands.h"
#include "console.h"

static bool check_option_texts(const arguments *args, felsic_error *error) {
    for (int i = 0; i < args->stop.count; i++)
        if (!require_utf8("--stop", args->stop.items[i], strlen(args->stop.items[i]), error))
            return false;
    return !args->system || require_utf8("--system", args->system, strlen(args->system), error);
}

static void add_paragraph(input_bytes *text, const char *paragraph) {
    const char *gap = !text->length || !*paragraph           ? ""
                      : text->data[text->length - 1] == '\n' ? "\n"
                                                             : "\n\n";
    size_t length = text->length + strlen(gap) + strlen(paragraph);
    text->data = must(realloc(text->data, length + 1));
    stpcpy(stpcpy(text->data + text->length, gap), paragraph);
    text->length = length;
}

static bool read_prompt(const arguments *args, input_bytes *text, felsic_error *error) {
    const char *given = args->operand;
    if (given && !require_utf8("the prompt", given, strlen(given), error)) return false;
    if ((!given || args->reads_stdin) && !read_text("-", text, error)) return false;
    if (given) add_paragraph(text, given);
    if (text->length || args->images.count) return true;
    return fail(error, "the prompt is empty; give one as an argument or on standard input");
}

static felsic_prompt *make_prompt(const felsic_model *model, conversation *talk,
                                  const input_bytes *text, bool raw, felsic_error *error) {
    if (raw)
        return felsic_prompt_raw(model, text->data, text->length, talk->images.items,
                                 talk->images.count, error);
    conversation_add(talk, model, "user", text->data, text->length);
    return conversation_prompt(talk, model, error);
}

/* Without `text`, it chats. */
static bool load_and_answer(const arguments *given, conversation *talk, const input_bytes *text,
                            const char *schema, felsic_error *error) {
    runner model;
    felsic_grammar *grammar = NULL;
    felsic_rules rules = {.schema = schema};
    bool succeeded =
        runner_open(&model, given->model, requested_adapter(given), given->options, error) &&
        (!schema || (grammar = felsic_grammar_create(model.model, &rules, error))) &&
        render_documents(&talk->images, model.model, error);
    arguments constrained = *given;
    constrained.request.grammar = grammar;
    /* Snapshots cost time and memory, and no later request would use them. */
    constrained.request.no_reuse = succeeded && text && model.info->state_bytes > 0;
    const arguments *args = &constrained;
    if (succeeded && args->system)
        conversation_add(talk, model.model, "system", args->system, strlen(args->system));
    if (succeeded && text) {
        felsic_prompt *prompt = make_prompt(model.model, talk, text, args->raw, error);
        keep_first_images(&talk->images, 0);
        succeeded = print_answer(&model, prompt, args, NULL, error);
    } else if (succeeded) {
        succeeded = chat_on_terminal(&model, talk, args, error);
    }
    runner_close(&model);
    felsic_grammar_free(grammar);
    return succeeded;
}

bool run_command(const arguments *args, felsic_error *error) {
    bool chats = !args->operand && !args->raw && !args->reads_stdin && isatty(STDIN_FILENO);
    conversation talk = {0};
    input_bytes text = {0}, schema = {0};
    bool succeeded = check_option_texts(args, error) &&
                     (!args->schema || read_schema_file(args->schema, &schema, error)) &&
                     open_documents(&talk.images, args, error) &&
                     (chats || read_prompt(args, &text, error)) &&
                     load_and_answer(args, &talk, chats ? NULL : &text, schema.data, error);
    /* Last, so that a slow writer has had time to write. */
    if (succeeded && standard_input_was_left())
        tell_user("standard input was not read; --stdin puts it before PROMPT");
    free(text.data);
    free(schema.data);
    conversation_free(&talk);
    return succeeded;
}
