#include "chat.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "answer.h"
#include "console.h"
#include "editor.h"

static const char HELP[] = "  /image FILE  send an image with the next message\n"
                           "  /clear       start again\n"
                           "  /exit        leave, as Ctrl-D does\n"
                           "  /help        show this list\n"
                           "  Alt-Enter starts a new line. Ctrl-C stops an answer.\n";

typedef struct {
    runner *model;
    conversation *talk;
    const arguments *args;
    conversation_mark opening; /* the system message, which /clear keeps */
    bool ended;
} chat;

static bool take_turn(chat *self, const char *line, felsic_error *error) {
    const felsic_model *model = self->model->model;
    conversation_mark before = conversation_position(self->talk);
    conversation_add(self->talk, model, "user", line, strlen(line));
    felsic_prompt *prompt = conversation_prompt(self->talk, model, error);
    bool answered = print_answer(self->model, prompt, self->args, editor_interrupted(), error);
    felsic_state state = felsic_sequence_state(self->model->sequence);
    if (answered && (state.text_length || state.finish != FELSIC_RUNNING))
        conversation_add(self->talk, model, "assistant", state.text_length ? state.text : "",
                         state.text_length);
    else
        conversation_rewind(self->talk, before);
    return answered;
}

static char *trim(char *text) {
    while (isspace((unsigned char)*text)) text++;
    char *end = text + strlen(text);
    while (end > text && isspace((unsigned char)end[-1])) *--end = '\0';
    return text;
}

/* Terminals quote the name of a file that is dropped on them, as for a shell. A name that exists as
 * it is typed needs no quotes. */
static path_name unquote(const char *text) {
    path_name path = expand_home(text);
    if (access(path.text, F_OK) == 0) return path;
    Tokenizer *splitter = must(tok_init(NULL));
    int count;
    const char **words;
    if (tok_str(splitter, text, &count, &words) == 0 && count == 1) path = expand_home(words[0]);
    tok_end(splitter);
    return path;
}

static bool attach_image(chat *self, const char *typed, felsic_error *error) {
    if (self->model->info->image_token < 0) return fail(error, "this model takes no images");
    path_name path = unquote(typed);
    if (!*path.text || strcmp(path.text, "-") == 0)
        return fail(error, "/image needs a file's name");
    image_list *images = &self->talk->images;
    if (!open_document(images, path.text, NULL, error) ||
        !render_documents(images, self->model->model, error))
        return false;
    fprintf(stderr, "%s goes with your next message.\n", path.text);
    return true;
}

static bool obey(chat *self, const char *name, char *operand, felsic_error *error) {
    if (strcmp(name, "/image") == 0) return attach_image(self, trim(operand), error);
    if (strcmp(name, "/clear") == 0)
        conversation_rewind(self->talk, self->opening);
    else if (strcmp(name, "/exit") == 0)
        self->ended = true;
    else if (strcmp(name, "/help") == 0)
        fputs(HELP, stderr);
    else
        return fail(error, "there is no command %s; try /help", name);
    return true;
}

/* A command is one line that starts with a slash and a word, so "/etc/fstab is what?" is not. */
static bool handle_line(chat *self, char *line, felsic_error *error) {
    char *rest = line[0] == '/' ? line + 1 + strspn(line + 1, "abcdefghijklmnopqrstuvwxyz") : line;
    if (rest <= line + 1 || (*rest && *rest != ' ') || strchr(line, '\n'))
        return take_turn(self, line, error);
    if (*rest) *rest++ = '\0';
    return obey(self, line, rest, error);
}

static bool converse(chat *self, line_editor *editor, felsic_error *error) {
    for (char *line; !self->ended && (line = editor_read(editor));) {
        bool handled = !*line || handle_line(self, line, error);
        free(line);
        if (ferror(stdout)) return false;
        if (!handled) tell_user("%s", error->message);
    }
    return true;
}

bool chat_on_terminal(runner *model, conversation *talk, const arguments *args,
                      felsic_error *error) {
    line_editor editor = editor_open();
    fputs("Type a message, or /help.\n", stderr);
    chat self = {model, talk, args, conversation_position(talk), false};
    bool succeeded = converse(&self, &editor, error);
    editor_close(&editor);
    return succeeded;
}
