/* Requests to the hub. The token goes to the endpoint's own origin and nowhere else. */
#ifndef FELSIC_CLI_HUB_HTTP_H
#define FELSIC_CLI_HUB_HTTP_H

#include <curl/curl.h>

#include "support.h"

/* A zeroed client sets itself up on its first request. */
typedef struct {
    CURL *curl;
    struct curl_slist *authorization; /* NULL without a token */
    path_name endpoint;
    bool hurried; /* the caller can do without an answer: little patience, and no second attempt */
} http_client;

enum { HTTP_FIELD_SIZE = 128 };

/* Fields that the hub did not send are empty, or -1. */
typedef struct {
    long status; /* 0 when there was no answer */
    bool broken; /* the transfer failed, as `problem` says */
    char problem[CURL_ERROR_SIZE];
    char commit[HTTP_FIELD_SIZE], hash[HTTP_FIELD_SIZE], error_code[HTTP_FIELD_SIZE];
    int64_t size;
} http_reply;

/* Takes the bytes that belong at `offset` in the file. False ends the transfer. */
typedef bool http_sink(void *user, int64_t offset, const char *bytes, size_t length);

/* `path` follows the endpoint. Both follow redirects, HEAD only until it learns the file's hash. */
http_reply http_head(http_client *self, const char *path);
/* Asks for the bytes from `offset` up to `end`, or with 0 to the last. A server may send them all
 * instead. */
http_reply http_get(http_client *self, const char *path, int64_t offset, int64_t end,
                    http_sink *sink, void *user);
void http_close(http_client *self);

#endif
