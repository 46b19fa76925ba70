/* Stand-ins for safetensors files that have not been downloaded: the real header, and then a hole.
 * They have every tensor's name and shape, and take no room on disk. */
#ifndef FELSIC_CLI_HUB_SKETCH_H
#define FELSIC_CLI_HUB_SKETCH_H

#include "hub/download.h"

/* A private temporary folder. Its name stays empty on failure. */
bool sketch_folder_create(path_name *folder, felsic_error *error);
void sketch_folder_remove(const path_name *folder);

/* Puts a link to the cached file into `folder`. */
bool sketch_link(const hub_cache *cache, const char *name, const char *folder, felsic_error *error);
/* Fetches only the header, from the cache's commit. FILE_UNKNOWN comes with an error. */
file_state sketch_fetch(hub_repository *repository, const char *name, const char *folder,
                        felsic_error *error);

#endif
