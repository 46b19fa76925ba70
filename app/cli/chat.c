#include "chat.h"

#include <ctype.h>
#include <histedit.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "answer.h"
#include "console.h"

static const char HELP[] = "  /image FILE  send an image with the next message\n"
                           "  /clear       start again\n"
                           "  /exit        leave, as Ctrl-D does\n"
                           "  /help        show this list\n"
                           "  Ctrl-C stops an answer.\n";

typedef struct {
    runner *model;
    conversation *talk;
    const arguments *args;
    conversation_mark opening; /* the system message, which /clear keeps */
    bool ended;
} chat;

static volatile sig_atomic_t interrupted;

static void on_interrupt(int number) {
    (void)number;
    interrupted = 1;
}

/* Ctrl-C has to end a wait for a key, but must not fail a write of the answer. */
static void catch_interrupts(int flags) {
    struct sigaction action = {.sa_handler = on_interrupt, .sa_flags = flags};
    sigaction(SIGINT, &action, NULL);
    interrupted = 0;
}

static bool take_turn(chat *self, const char *line, felsic_error *error) {
    const felsic_model *model = self->model->model;
    conversation_mark before = conversation_position(self->talk);
    conversation_add(self->talk, model, "user", line, strlen(line));
    felsic_prompt *prompt = conversation_prompt(self->talk, model, error);
    bool answered = print_answer(self->model, prompt, self->args, &interrupted, error);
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

/* Terminals put quotes around the name of a file that is dropped on them. */
static const char *unquote(char *text) {
    size_t length = strlen(text);
    if (length < 2 || !strchr("'\"", text[0]) || text[length - 1] != text[0]) return text;
    text[length - 1] = '\0';
    return text + 1;
}

static bool attach_image(chat *self, const char *path, felsic_error *error) {
    if (self->model->info->image_token < 0) return fail(error, "this model takes no images");
    if (!*path || strcmp(path, "-") == 0) return fail(error, "/image needs a file's name");
    path_name expanded = expand_home(path);
    if (!add_image(&self->talk->images, expanded.text, error)) return false;
    fprintf(stderr, "%s goes with your next message.\n", path);
    return true;
}

static bool obey(chat *self, const char *name, char *operand, felsic_error *error) {
    if (strcmp(name, "/image") == 0) return attach_image(self, unquote(trim(operand)), error);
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

/* A command is a slash and a word, so "/etc/fstab is what?" is a message. */
static bool handle_line(chat *self, char *line, felsic_error *error) {
    char *rest = line[0] == '/' ? line + 1 + strspn(line + 1, "abcdefghijklmnopqrstuvwxyz") : line;
    if (rest <= line + 1 || (*rest && *rest != ' ')) return take_turn(self, line, error);
    if (*rest) *rest++ = '\0';
    return obey(self, line, rest, error);
}

static const char *prompt_text(EditLine *editor) {
    (void)editor;
    return "> ";
}

/* A line for free(), which is empty after Ctrl-C, or NULL at the end of input. */
static char *read_line(EditLine *editor) {
    int count;
    catch_interrupts(0);
    const char *line = el_gets(editor, &count);
    bool cancelled = interrupted;
    catch_interrupts(SA_RESTART);
    if (line) return must(strndup(line, strcspn(line, "\n")));
    fputs("\n", stderr);
    return cancelled ? must(strdup("")) : NULL;
}

static bool converse(chat *self, EditLine *editor, History *earlier, felsic_error *error) {
    for (char *line; !self->ended && (line = read_line(editor));) {
        HistEvent event;
        bool blank = line[strspn(line, " \t")] == '\0';
        if (!blank) history(earlier, &event, H_ENTER, line);
        bool handled = blank || handle_line(self, line, error);
        free(line);
        if (ferror(stdout)) return false;
        if (!handled) tell_user("%s", error->message);
    }
    return true;
}

bool chat_on_terminal(runner *model, conversation *talk, const arguments *args,
                      felsic_error *error) {
    /* In the C locale, libedit would drop every character outside ASCII. */
    setlocale(LC_CTYPE, "C.UTF-8");
    HistEvent event;
    History *earlier = must(history_init());
    history(earlier, &event, H_SETSIZE, 1000);
    EditLine *editor = must(el_init("felsic", stdin, stderr, stderr));
    el_set(editor, EL_PROMPT, prompt_text);
    el_set(editor, EL_EDITOR, "emacs");
    el_set(editor, EL_HIST, history, earlier);
    el_set(editor, EL_SIGNAL, 1);
    fputs("Type a message, or /help.\n", stderr);
    chat self = {model, talk, args, conversation_position(talk), false};
    bool succeeded = converse(&self, editor, earlier, error);
    el_end(editor);
    history_end(earlier);
    return succeeded;
}
