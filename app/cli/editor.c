#include "editor.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "support.h"

/* Asks the terminal to put marks around pasted text, so that its newlines send nothing. */
static const char MARK_PASTES[] = "\033[?2004h", STOP_MARKING[] = "\033[?2004l";
static const wchar_t PASTE_END[] = L"\033[201~";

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

const volatile sig_atomic_t *editor_interrupted(void) {
    return &interrupted;
}

static const char *prompt_text(EditLine *line) {
    (void)line;
    return "> ";
}

static unsigned char insert_newline(EditLine *line, wint_t key) {
    (void)key;
    el_winsertstr(line, L"\n");
    return CC_REFRESH;
}

static bool ends_with(const LineInfoW *text, const wchar_t *end) {
    ptrdiff_t length = (ptrdiff_t)wcslen(end);
    return text->cursor - text->buffer >= length &&
           wmemcmp(text->cursor - length, end, length) == 0;
}

/* Terminals end a pasted line with a return, a newline, or one of each. */
static unsigned char insert_paste(EditLine *line, wint_t key) {
    (void)key;
    wchar_t next[2] = {0}, line_end = 0;
    while (!ends_with(el_wline(line), PASTE_END)) {
        if (el_wgetc(line, next) != 1) return CC_FATAL;
        bool ends_line = *next == L'\r' || *next == L'\n';
        bool second_half = ends_line && line_end && *next != line_end;
        line_end = ends_line && !second_half ? *next : 0;
        if (!second_half) el_winsertstr(line, ends_line ? L"\n" : next);
    }
    el_deletestr(line, (int)wcslen(PASTE_END));
    return CC_REFRESH;
}

line_editor editor_open(void) {
    /* In the C locale, libedit would drop every character outside ASCII. */
    setlocale(LC_CTYPE, "C.UTF-8");
    HistEvent event;
    line_editor self = {must(el_init("felsic", stdin, stderr, stderr)), must(history_init())};
    history(self.earlier, &event, H_SETSIZE, 1000);
    el_set(self.line, EL_PROMPT, prompt_text);
    el_set(self.line, EL_EDITOR, "emacs");
    el_set(self.line, EL_HIST, history, self.earlier);
    el_set(self.line, EL_SIGNAL, 1);
    el_wset(self.line, EL_ADDFN, L"paste", L"Insert pasted text", insert_paste);
    el_wset(self.line, EL_ADDFN, L"new-line", L"Start a new line", insert_newline);
    el_set(self.line, EL_BIND, "\033[200~", "paste", NULL);
    el_set(self.line, EL_BIND, "\033\n", "new-line", NULL);
    return self;
}

void editor_close(line_editor *self) {
    el_end(self->line);
    history_end(self->earlier);
}

char *editor_read(line_editor *self) {
    int count;
    catch_interrupts(0);
    /* libedit would leave line mode only after its prompt, and a quick paste would be altered. */
    el_set(self->line, EL_PREP_TERM, 1);
    fputs(MARK_PASTES, stderr);
    const char *typed = el_gets(self->line, &count);
    fputs(STOP_MARKING, stderr);
    bool cancelled = interrupted;
    catch_interrupts(SA_RESTART);
    if (!typed) fputs("\n", stderr);
    if (!typed && !cancelled) return NULL;
    if (!typed || !typed[strspn(typed, " \t\n")]) return must(strdup(""));
    size_t length = strlen(typed);
    char *message = must(strndup(typed, length - (typed[length - 1] == '\n')));
    HistEvent event;
    history(self->earlier, &event, H_ENTER, message);
    return message;
}
