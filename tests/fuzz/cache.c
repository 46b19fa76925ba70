/* The packed-weight cache. The input gives the file's length, and the bits to flip in a sound one.
 */
#include "checkpoint/cache.h"

#include <glob.h>
#include <string.h>

#include "parts.h"

enum { PACKED_BYTES = 1024 };

static kernel_table kernels;
static const packing_plan PLAN = {.files = &(tensor_files){.count = 0},
                                  .kernels = &kernels,
                                  .matrices = &(fused_matrix){.part_count = 0},
                                  .bytes = PACKED_BYTES};
static char packed[PACKED_BYTES];
static mapped_file sound;
static glob_t entries;

static void save(void) {
    felsic_error error;
    require(kernels_select("portable", &kernels, &error));
    require(setenv("FELSIC_CACHE", scratch_folder(), 1) == 0 && unsetenv("FELSIC_CACHE_GB") == 0);
    for (int i = 0; i < PACKED_BYTES; i++) packed[i] = (char)mix_bits(i);
    cache_save(&PLAN, 1, &(region){packed, PACKED_BYTES});
    file_path pattern = path_join(scratch_folder(), "*.packed");
    require(glob(pattern.text, 0, NULL, &entries) == 0);
    require(file_map(entries.gl_pathv[0], &sound, &error));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!sound.size) save();
    uint8_t *file = malloc(size + 1);
    require(file);
    for (size_t i = 0; i < size; i++) file[i] = data[i] ^ (i < sound.size ? sound.data[i] : 0);
    scratch_write(strrchr(entries.gl_pathv[0], '/') + 1, file, size);
    region found = {0};
    bool intact = size == sound.size && memcmp(file, sound.data, size) == 0;
    require(cache_open(&PLAN, 1, &found) == intact);
    require(!intact || memcmp(found.data, packed, PACKED_BYTES) == 0);
    region_free(&found);
    free(file);
    return 0;
}
