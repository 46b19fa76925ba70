/* A chat of many turns on a terminal. */
#ifndef FELSIC_CLI_CHAT_H
#define FELSIC_CLI_CHAT_H

#include "conversation.h"
#include "runner.h"

/* Goes on from `talk` until the user leaves. A turn that fails is reported and taken back. */
bool chat_on_terminal(runner *model, conversation *talk, const arguments *args,
                      felsic_error *error);

#endif
