/* The hub names a large file by its SHA-256, and any other by the SHA-1 of its Git blob. */
#ifndef FELSIC_CLI_HUB_CHECKSUM_H
#define FELSIC_CLI_HUB_CHECKSUM_H

#include <stdbool.h>

/* The length of `hash` says which kind it is. A file that cannot be read does not match. */
bool file_has_hash(const char *path, const char *hash);

#endif
