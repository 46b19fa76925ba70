#include "api/batch/question.h"

#include <string.h>

#include "api/batch/line.h"

typedef struct {
    const char *name;
    answer_form form;
    const char *plain;
    const char *doctags; /* the very words that Granite Docling was trained on */
    const char *tag;     /* for a model with that token, or whose template expands it */
} task;

static const task TASKS[] = {
    {"markdown", FORM_MARKDOWN,
     "Convert this page to Markdown. Keep all of its text, and write nothing but the Markdown.",
     "Convert this page to docling.", NULL},
    {"describe", FORM_TEXT, "Describe this image in a few sentences.", "Describe this image.",
     NULL},
    {"table", FORM_TABLE, "Convert the table in this image to a Markdown table.",
     "Convert table to OTSL.", "<tables_otsl>"},
    {"chart", FORM_TABLE, "Convert the data in this chart to a table in CSV format.",
     "Convert chart to table.", "<chart2csv>"},
};

static const char EXTRACT[] = "Extract the fields of this document.";
static const char BEFORE_SCHEMA[] = "\n\nAnswer in JSON that follows this schema:\n";

static const task *find_task(const char *name) {
    for (size_t i = 0; i < COUNT_OF(TASKS); i++)
        if (strcmp(TASKS[i].name, name) == 0) return &TASKS[i];
    return NULL;
}

static json_object *either(const json_object *common, const json_object *line, const char *key) {
    json_object *own = json_member(line, key);
    return own ? own : json_member(common, key);
}

question question_merge(const json_object *common, const json_object *line) {
    bool has_task = json_member(line, "task"), has_schema = json_member(line, "schema");
    bool asks = has_task || json_member(line, "prompt") || json_member(line, "messages");
    return (question){
        .task = json_string_member(asks || has_schema ? line : common, "task"),
        .prompt = json_member(asks ? line : common, "prompt"),
        .system = either(common, line, "system"),
        .schema = either(has_task ? NULL : common, line, "schema"),
        .messages = json_member(line, "messages"),
    };
}

bool question_check(const question *self, felsic_error *error) {
    if (self->task && !find_task(self->task))
        return failure(error, FELSIC_BAD_INPUT,
                       "the task is describe, markdown, table or chart, not '%.60s'", self->task);
    if (self->task && (self->prompt || self->schema || self->messages))
        return failure(error, FELSIC_BAD_INPUT, "a task takes no prompt, messages or schema");
    return !self->prompt || !self->messages ||
           failure(error, FELSIC_BAD_INPUT, "give a prompt or messages, and not both");
}

static bool has_token(const felsic_model *model, const char *text) {
    return text && tokenizer_added_token(model->tokenizer, text) >= 0;
}

bool writes_doctags(const felsic_model *model) {
    return has_token(model, "<doctag>");
}

static void append_string(buffer *to, json_object *string) {
    buffer_append(to, json_object_get_string(string), (size_t)json_object_get_string_len(string));
}

static answer_form write_words(const question *self, const felsic_model *model, buffer *words) {
    if (self->prompt) append_string(words, self->prompt);
    if (self->schema) {
        const char *schema = json_compact(self->schema);
        buffer_printf(words, "%s%s%s", self->prompt ? "" : EXTRACT, BEFORE_SCHEMA,
                      schema ? schema : "");
        words->failed |= !schema;
        return FORM_JSON;
    }
    if (self->prompt) return FORM_TEXT;
    const task *chosen = self->task ? find_task(self->task) : TASKS;
    bool doctags = writes_doctags(model);
    bool tagged = chosen->tag && (model->speech.expands_tags || has_token(model, chosen->tag));
    buffer_printf(words, "%s", doctags ? chosen->doctags : tagged ? chosen->tag : chosen->plain);
    return doctags && chosen->form == FORM_MARKDOWN ? FORM_DOCTAGS : chosen->form;
}

/* Templates of vision models are written for lists of parts, and the others for strings. */
static void add_message(buffer *chat, const felsic_model *model, const char *role,
                        const buffer *text, bool has_image) {
    bool in_parts = model->info.image_token >= 0;
    buffer member = {0};
    line_add_text(&member, in_parts ? "text" : "content", text->data, text->length);
    chat->failed |= member.failed || text->failed;
    buffer_printf(chat, chat->length ? "," : "[");
    if (in_parts) buffer_printf(chat, "{\"content\":[%s", has_image ? "{\"type\":\"image\"}," : "");
    buffer_append(chat, member.data, member.length);
    buffer_printf(chat, "%s,\"role\":\"%s\"}", in_parts ? ",\"type\":\"text\"}]" : "", role);
    buffer_free(&member);
}

static answer_form write_chat(const question *self, const felsic_model *model, bool has_image,
                              buffer *chat) {
    buffer system = {0}, words = {0};
    if (self->system) {
        append_string(&system, self->system);
        add_message(chat, model, "system", &system, false);
    }
    answer_form form = self->schema ? FORM_JSON : FORM_TEXT;
    const char *messages = self->messages ? json_compact(self->messages) : NULL;
    if (messages) {
        buffer_printf(chat, "%c%s", chat->length ? ',' : '[', messages + 1);
    } else {
        chat->failed |= self->messages != NULL;
        form = write_words(self, model, &words);
        add_message(chat, model, "user", &words, has_image);
        buffer_printf(chat, "]");
    }
    buffer_free(&words);
    buffer_free(&system);
    return form;
}

felsic_prompt *question_prompt(const question *self, const felsic_model *model, felsic_image *image,
                               answer_form *form, felsic_error *error) {
    if (!image && !self->prompt && !json_list_length(self->messages)) {
        error_set(error, FELSIC_BAD_INPUT, "a request needs an input, a prompt or messages");
        return NULL;
    }
    buffer chat = {0};
    *form = write_chat(self, model, image != NULL, &chat);
    felsic_prompt *prompt = NULL;
    if (chat.failed)
        out_of_memory(error, "the prompt");
    else
        prompt = felsic_prompt_chat(model, chat.data, &image, image != NULL, error);
    buffer_free(&chat);
    return prompt;
}
