/* Bringing one file from the hub into the cache: locked, resumed, checked, and then named. */
#ifndef FELSIC_CLI_HUB_DOWNLOAD_H
#define FELSIC_CLI_HUB_DOWNLOAD_H

#include "hub/cache.h"
#include "hub/http.h"

typedef struct {
    const char *id;
    hub_cache cache;
    http_client client;
    bool unanswered; /* the hub would not say whether a file exists */
} hub_repository;

/* Takes the file from the cache's commit. Without one it takes the head of main, which becomes the
 * cache's commit. FILE_UNKNOWN comes with an error. */
file_state hub_download(hub_repository *repository, const char *name, felsic_error *error);
/* Only asks about it. */
file_state hub_describe(hub_repository *repository, const char *name, http_reply *about,
                        felsic_error *error);
/* Its path on the hub. */
path_name hub_address(const hub_repository *repository, const char *name);

#endif
