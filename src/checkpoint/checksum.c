#include "checkpoint/checksum.h"

#include <fcntl.h>
#include <nettle/umac.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/pool.h"

enum { PIECE_BYTES = 8 << 20 };

uint64_t hash_numbers(uint64_t hash, const uint64_t *numbers, size_t count) {
    for (size_t i = 0; i < count; i++) hash = mix_bits(hash ^ numbers[i]) + i;
    return hash;
}

typedef struct {
    const char *data;
    size_t size;
    bool mapped;
    _Atomic uint64_t sum;
} summing;

/* UMAC under a key of zeros is Nettle's fastest hash. */
static void add_piece(void *context, int piece, int thread) {
    (void)thread;
    summing *job = context;
    size_t start = (size_t)piece * PIECE_BYTES, left = job->size - start;
    mapped_file part = {.data = job->data + start, .size = left < PIECE_BYTES ? left : PIECE_BYTES};
    struct umac64_ctx hash;
    uint64_t tag;
    umac64_set_key(&hash, (const uint8_t[UMAC_KEY_SIZE]){0});
    umac64_update(&hash, part.size, (const uint8_t *)part.data);
    umac64_digest(&hash, sizeof tag, (uint8_t *)&tag);
    atomic_fetch_add(&job->sum, HASH(0, tag, piece));
    if (job->mapped) file_release_pages(&part);
}

static uint64_t sum_pieces(summing *job, int threads) {
    int pieces = (int)(round_up(job->size, PIECE_BYTES) / PIECE_BYTES);
    threads = min_int(threads, pieces);
    thread_pool *pool = threads > 1 ? pool_create(threads, &(felsic_error){0}) : NULL;
    if (pool) pool_run(pool, pieces, add_piece, job);
    for (int i = 0; !pool && i < pieces; i++) add_piece(job, i, 0);
    pool_free(pool);
    return atomic_load(&job->sum);
}

uint64_t checksum_memory(const char *data, size_t size, int threads) {
    return sum_pieces(&(summing){.data = data, .size = size}, threads);
}

uint64_t checksum_file(const mapped_file *file, size_t size, int threads) {
    return sum_pieces(&(summing){.data = file->data, .size = size, .mapped = true}, threads);
}

uint64_t file_identity(const struct stat *file) {
    return HASH(0, file->st_ino, file->st_size, file->st_mtim.tv_sec, file->st_mtim.tv_nsec,
                file->st_ctim.tv_sec, file->st_ctim.tv_nsec);
}

/* The seal covers the checksum too, so a torn or damaged note is no note. */
typedef struct {
    uint64_t checksum, seal;
} note;

static off_t place_of_note(const struct stat *file) {
    return (off_t)(mix_bits(file->st_ino) % (NOTES_BYTES / sizeof(note)) * sizeof(note));
}

bool checksum_recall(const char *notes, const struct stat *file, uint64_t *checksum) {
    int descriptor = open(notes, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) return false;
    note found = {0};
    bool whole = pread(descriptor, &found, sizeof found, place_of_note(file)) == sizeof found;
    close(descriptor);
    *checksum = found.checksum;
    return whole && found.seal == HASH(file_identity(file), found.checksum);
}

void checksum_remember(const char *notes, const struct stat *file, uint64_t checksum) {
    note made = {checksum, HASH(file_identity(file), checksum)};
    int descriptor = open(notes, O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW, 0600);
    if (descriptor < 0) return;
    (void)!pwrite(descriptor, &made, sizeof made, place_of_note(file));
    close(descriptor);
}
