#include "hub/download.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "console.h"
#include "hub/checksum.h"

enum { MAX_ATTEMPTS = 4, FIRST_PAUSE_MICROSECONDS = 200000 };

typedef struct {
    hub_repository *repository;
    const char *name;
    http_reply about; /* what HEAD said */
    path_name blob, partial;
    int file;       /* the partial one */
    int64_t length; /* of that file */
    bool gave_up;   /* on a cause that another attempt would not mend */
    felsic_error *error;
} transfer;

path_name hub_address(const hub_repository *repository, const char *name) {
    const char *commit = repository->cache.commit;
    return format_path("%s/resolve/%s/%s", repository->id, *commit ? commit : "main", name);
}

static bool is_transient(const http_reply *reply) {
    return reply->broken || reply->status == 408 || reply->status == 429 || reply->status >= 500;
}

/* Counts a failed attempt, and pauses if another is allowed. */
static bool may_retry(int *failures) {
    if (++*failures == MAX_ATTEMPTS) return false;
    usleep(FIRST_PAUSE_MICROSECONDS << (*failures - 1));
    return true;
}

static bool explain(const transfer *self, const http_reply *reply) {
    const char *id = self->repository->id;
    const http_client *client = &self->repository->client;
    bool known = self->repository->cache.commit[0] != '\0';
    felsic_error *error = self->error;
    if (!reply->broken && reply->status == 401)
        return fail(error,
                    "%s is not a folder, and the hub refused it (HTTP 401): check the name; if the "
                    "model is private or gated, %s",
                    id, client->authorization ? "check HF_TOKEN too" : "set HF_TOKEN");
    if (!reply->broken && reply->status == 403)
        return fail(error,
                    "%s: access denied (HTTP 403); if the model is gated, accept its terms at "
                    "%s/%s and set HF_TOKEN",
                    id, client->endpoint.text, id);
    if (strcmp(reply->error_code, "RevisionNotFound") == 0 && known)
        return fail(error, "%s: the cached revision is gone (HTTP 404); run `felsic pull %s`", id,
                    id);
    if (strcmp(reply->error_code, "RepoNotFound") == 0)
        return fail(error, "%s is neither a folder nor a model on the hub (HTTP 404)", id);
    char cause[CURL_ERROR_SIZE];
    snprintf(cause, sizeof cause, "HTTP %ld", reply->status);
    return fail(error, "%s%s: %s did not arrive from %s: %s", id,
                known ? "" : " is not a folder, so it was sought on the hub", self->name,
                client->endpoint.text, reply->broken ? reply->problem : cause);
}

static bool write_failed(transfer *self) {
    self->gave_up = true;
    return cannot_write(self->partial.text, self->error);
}

static bool cut_to(transfer *self, int64_t length) {
    self->length = length;
    return ftruncate(self->file, length) == 0 || write_failed(self);
}

static bool store(void *user, int64_t offset, const char *bytes, size_t length) {
    transfer *self = user;
    int64_t size = self->about.size;
    if (offset < 0 || offset > self->length || (size >= 0 && (int64_t)length > size - offset)) {
        self->gave_up = true;
        return fail(self->error, "%s: the server sent bytes that are not part of %s",
                    self->repository->id, self->name);
    }
    if (offset < self->length && !cut_to(self, offset)) return false;
    while (length > 0) {
        ssize_t written = write(self->file, bytes, length);
        if (written < 0) return write_failed(self);
        bytes += written;
        length -= (size_t)written;
        self->length += written;
    }
    if (size >= 0) progress_bytes(self->name, (uint64_t)self->length, (uint64_t)size);
    return true;
}

static bool check_room(const transfer *self) {
    struct statvfs disk;
    if (fstatvfs(self->file, &disk) != 0 || disk.f_blocks == 0) return true;
    double available = (double)disk.f_bavail * (double)disk.f_frsize;
    double needed = (double)(self->about.size - self->length);
    return needed <= available ||
           fail(self->error, "not enough disk space in %s: %s needs %.0f MB, and %.0f MB are free",
                self->repository->cache.folder.text, self->name, needed / 1e6, available / 1e6);
}

/* Fills the rest of the partial file. An attempt that gets further than any before is free. */
static bool receive(transfer *self) {
    if (!check_room(self)) return false;
    path_name address = hub_address(self->repository, self->name);
    int64_t furthest = self->length;
    for (int failures = 0; self->length != self->about.size;) {
        http_reply reply =
            http_get(&self->repository->client, address.text, self->length, 0, store, self);
        if (self->gave_up) return false;
        bool accepted = reply.status == 200 || reply.status == 206;
        if (accepted && !reply.broken && self->about.size < 0) return true;
        if (reply.status == 416 && !cut_to(self, 0)) return false;
        if (!accepted && !is_transient(&reply) && reply.status != 416) return explain(self, &reply);
        if (self->length > furthest) {
            furthest = self->length;
            failures = 0;
        } else if (self->length != self->about.size && !may_retry(&failures)) {
            return explain(self, &reply);
        }
    }
    return true;
}

static bool receive_and_check(transfer *self) {
    self->length = lseek(self->file, 0, SEEK_END);
    if (self->about.size >= 0 && self->length > self->about.size && !cut_to(self, 0)) return false;
    /* What an earlier run left may be what is wrong, so it earns one more try from the start. */
    for (int tries = self->length > 0 ? 2 : 1; tries > 0; tries--) {
        if (!receive(self)) return false;
        if (file_has_hash(self->partial.text, self->about.hash))
            return fsync(self->file) == 0 || write_failed(self);
        if (!cut_to(self, 0)) return false;
    }
    return fail(self->error, "%s: %s does not match its checksum, and was discarded",
                self->repository->id, self->name);
}

static bool make_blob(transfer *self) {
    if (file_has_hash(self->blob.text, self->about.hash)) return true;
    self->file = open_for_writing(self->partial.text, O_APPEND, self->error);
    if (self->file < 0) return false;
    bool whole = receive_and_check(self);
    close(self->file);
    if (whole) return rename(self->partial.text, self->blob.text) == 0 || write_failed(self);
    if (self->length == 0) unlink(self->partial.text);
    return false;
}

static bool bring(transfer *self) {
    const hub_cache *cache = &self->repository->cache;
    const char *hash = self->about.hash;
    path_name cached = hub_cache_snapshot_file(cache, self->name);
    if (file_has_hash(cached.text, hash)) return true;
    self->blob = hub_cache_blob(cache, hash);
    self->partial = format_path("%s.incomplete", self->blob.text);
    int lock = hub_cache_lock(cache, hash, self->error);
    if (lock < 0) return false;
    bool linked = make_blob(self) && hub_cache_link(cache, self->name, hash, self->error);
    close(lock);
    return linked;
}

static bool accept_description(transfer *self) {
    hub_cache *cache = &self->repository->cache;
    const http_reply *about = &self->about;
    if (!is_hash(about->commit, SHA1_DIGITS) ||
        !(is_hash(about->hash, SHA1_DIGITS) || is_hash(about->hash, SHA256_DIGITS)))
        return fail(self->error, "%s: %s gave no valid commit and checksum for %s",
                    self->repository->id, self->repository->client.endpoint.text, self->name);
    if (!cache->commit[0]) memcpy(cache->commit, about->commit, sizeof cache->commit);
    /* A mirror that keeps only the newest revision must not get its files into an older one. */
    return strcmp(cache->commit, about->commit) == 0 ||
           fail(self->error, "%s: the hub's %s is of another revision; run `felsic pull %s`",
                self->repository->id, self->name, self->repository->id);
}

static bool says_absent(const http_reply *reply) {
    return !reply->broken && reply->status == 404 &&
           (!reply->error_code[0] || strcmp(reply->error_code, "EntryNotFound") == 0);
}

file_state hub_describe(hub_repository *repository, const char *name, http_reply *about,
                        felsic_error *error) {
    transfer self = {.repository = repository, .name = name, .error = error};
    path_name address = hub_address(repository, name);
    int failures = 0;
    do {
        self.about = http_head(&repository->client, address.text);
    } while (is_transient(&self.about) && !repository->client.hurried && may_retry(&failures));
    if (says_absent(&self.about)) {
        if (repository->cache.commit[0]) hub_cache_mark_absent(&repository->cache, name);
        return FILE_ABSENT;
    }
    repository->unanswered = self.about.broken || self.about.status != 200;
    bool present = repository->unanswered ? explain(&self, &self.about) : accept_description(&self);
    *about = self.about;
    return present ? FILE_PRESENT : FILE_UNKNOWN;
}

file_state hub_download(hub_repository *repository, const char *name, felsic_error *error) {
    transfer self = {.repository = repository, .name = name, .error = error};
    file_state state = hub_describe(repository, name, &self.about, error);
    return state != FILE_PRESENT || bring(&self) ? state : FILE_UNKNOWN;
}
