/* Checksums of gigabytes, against accidents and not attacks. Batch records hold them, so they must
 * not change between versions or machines. */
#ifndef FELSIC_CHECKPOINT_CHECKSUM_H
#define FELSIC_CHECKPOINT_CHECKSUM_H

#include "base/file.h"
#include "base/numbers.h"

uint64_t hash_numbers(uint64_t hash, const uint64_t *numbers, size_t count);

#define HASH(hash, ...) \
    hash_numbers(hash, (const uint64_t[]){__VA_ARGS__}, COUNT_OF(((const uint64_t[]){__VA_ARGS__})))

uint64_t checksum_memory(const char *data, size_t size, int threads);
/* Of its first `size` bytes, which do not stay resident. */
uint64_t checksum_file(const mapped_file *file, size_t size, int threads);

/* Changes when the file is written to or replaced. */
uint64_t file_identity(const struct stat *file);

enum { NOTES_BYTES = 256 << 10 };

/* `notes` is the path of a table that remembers a file's checksum until its identity changes. Any
 * trouble with it only means forgetting. */
bool checksum_recall(const char *notes, const struct stat *file, uint64_t *checksum);
void checksum_remember(const char *notes, const struct stat *file, uint64_t checksum);

#endif
