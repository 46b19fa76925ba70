/* One line on stderr for each request. It holds counts and times, and nothing that a client wrote.
 */
#ifndef FELSIC_SERVER_LOG_H
#define FELSIC_SERVER_LOG_H

#include "server/exchange.h"

void log_request(const exchange *ended, int status);

#endif
