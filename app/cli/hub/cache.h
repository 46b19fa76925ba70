/* One model's place in the cache that huggingface_hub keeps:
 *
 *   ROOT/models--OWNER--NAME/blobs/HASH              a file's bytes
 *                           /snapshots/COMMIT/FILE   a link to a blob
 *                           /.no_exist/COMMIT/FILE   says that the commit has no such file
 *                           /trees/COMMIT.json       lists the commit's files; only read here
 *                           /refs/main               holds a commit
 *   ROOT/.locks/models--OWNER--NAME/HASH.lock */
#ifndef FELSIC_CLI_HUB_CACHE_H
#define FELSIC_CLI_HUB_CACHE_H

#include "support.h"

enum { SHA1_DIGITS = 40, SHA256_DIGITS = 64 };

typedef enum { FILE_UNKNOWN, FILE_ABSENT, FILE_PRESENT } file_state;

typedef struct {
    path_name folder, locks;
    char commit[SHA1_DIGITS + 1]; /* empty until known */
} hub_cache;

/* Only names that pass one of these go into a path or an address. */
bool is_plain_name(const char *name, size_t length);
bool is_hash(const char *text, size_t digits);

/* HF_HOME, or its default. */
path_name hub_home(void);

void hub_cache_locate(hub_cache *self, const char *id);
bool hub_cache_read_main(hub_cache *self);
bool hub_cache_write_main(const hub_cache *self, felsic_error *error);

path_name hub_cache_snapshot(const hub_cache *self);
path_name hub_cache_snapshot_file(const hub_cache *self, const char *name);
path_name hub_cache_blob(const hub_cache *self, const char *hash);
file_state hub_cache_state(const hub_cache *self, const char *name);

/* Waits for the sole right to write a blob. Returns a descriptor to close() afterwards, or -1. */
int hub_cache_lock(const hub_cache *self, const char *hash, felsic_error *error);
bool hub_cache_link(const hub_cache *self, const char *name, const char *hash, felsic_error *error);
void hub_cache_mark_absent(const hub_cache *self, const char *name);

/* Opens a file to write, making it and its folders if need be. -1 on failure. */
int open_for_writing(const char *path, int flags, felsic_error *error);

#endif
