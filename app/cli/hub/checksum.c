#include "hub/checksum.h"

#include <nettle/base16.h>
#include <nettle/nettle-meta.h>
#include <nettle/sha1.h>
#include <nettle/sha2.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "console.h"
#include "hub/cache.h"

static bool stream_has_hash(FILE *file, uint64_t size, const char *hash) {
    const struct nettle_hash *kind = is_hash(hash, SHA1_DIGITS) ? &nettle_sha1 : &nettle_sha256;
    union {
        struct sha1_ctx sha1;
        struct sha256_ctx sha256;
    } context;
    uint8_t bytes[1 << 16];
    kind->init(&context);
    if (kind == &nettle_sha1) {
        int length = snprintf((char *)bytes, sizeof bytes, "blob %llu", (unsigned long long)size);
        kind->update(&context, (size_t)length + 1, bytes);
    }
    uint64_t done = 0;
    for (size_t length; (length = fread(bytes, 1, sizeof bytes, file)) > 0;) {
        kind->update(&context, length, bytes);
        done += length;
        progress_bytes("checksum", done, size);
    }
    char digits[SHA256_DIGITS + 1] = {0};
    kind->digest(&context, kind->digest_size, bytes);
    base16_encode_update(digits, kind->digest_size, bytes);
    return strcmp(digits, hash) == 0;
}

bool file_has_hash(const char *path, const char *hash) {
    FILE *file = fopen(path, "rb");
    if (!file) return false;
    struct stat status;
    bool matches =
        fstat(fileno(file), &status) == 0 && stream_has_hash(file, (uint64_t)status.st_size, hash);
    fclose(file);
    return matches;
}
