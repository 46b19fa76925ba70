/* The limits that docs/server.md states. */
#ifndef FELSIC_SERVER_BOUNDS_H
#define FELSIC_SERVER_BOUNDS_H

enum {
    MAX_CONNECTIONS = 512,
    IDLE_SECONDS = 60,
    RETRY_SECONDS = 5,

    MAX_HEADER_KIB = 64,
    MAX_BODY_MIB = 64,
    MAX_ALL_BODIES_MIB = 512, /* of the requests that are being received or read */
    MAX_READERS = 4,          /* requests in each lane that are read at one time */
    MAX_JSON_DEPTH = 48,
    MAX_JSON_VALUES = 250000,
    JSON_VALUE_BYTES = 1024, /* the most that json-c spends on one */

    MAX_IMAGES = 32,
    MAX_MEGAPIXELS = 180,       /* in all of a request's images */
    MAX_SHARED_MEGAPIXELS = 64, /* that a request may hold while others decode */
    MAX_ANSWERS = 128,          /* prompts times `n` */
    MAX_STOPS = 64,
    MAX_STOP_BYTES = 1024,
};

#endif
