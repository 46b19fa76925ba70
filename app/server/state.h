/* What every request shares. Only `traffic` and the workers change while the server runs. */
#ifndef FELSIC_SERVER_STATE_H
#define FELSIC_SERVER_STATE_H

#include "server/listener.h"
#include "server/models.h"
#include "server/traffic.h"

typedef struct server {
    const serve_options *options;
    listener listener;
    model_list models;
    traffic traffic;
    struct MHD_Daemon *daemon;
} server;

#endif
