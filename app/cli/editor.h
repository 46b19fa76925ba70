/* Reading messages from a terminal, with editing, history and pasting. */
#ifndef FELSIC_CLI_EDITOR_H
#define FELSIC_CLI_EDITOR_H

#include <histedit.h>
#include <signal.h>

typedef struct {
    EditLine *line;
    History *earlier;
} line_editor;

line_editor editor_open(void);
void editor_close(line_editor *self);

/* A message for free(), which is empty if it is blank or cancelled, or NULL at the end of input. */
char *editor_read(line_editor *self);

/* Set by a Ctrl-C since the last read. */
const volatile sig_atomic_t *editor_interrupted(void);

#endif
