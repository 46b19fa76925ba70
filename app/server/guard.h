/* Who may call. These checks keep other machines, and pages in the user's browser, away. */
#ifndef FELSIC_SERVER_GUARD_H
#define FELSIC_SERVER_GUARD_H

#include "server/problem.h"
#include "server/state.h"

/* Each takes the values of headers, which are NULL when absent. */
void guard_host(const server *self, const char *host, problem *trouble);
void guard_origin(const server *self, const char *origin, const char *host, problem *trouble);
void guard_key(const server *self, const char *authorization, problem *trouble);

/* Whether --allow-origin names it. */
bool origin_is_listed(const server *self, const char *origin);

#endif
