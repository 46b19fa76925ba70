#include "hub/http.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hub/cache.h"

enum { MAX_REDIRECTS = 10, CONNECT_SECONDS = 15, STALL_SECONDS = 60, HURRIED_SECONDS = 5 };

/* One request with its redirects. */
typedef struct {
    CURL *curl;
    http_reply reply;
    char linked_hash[HTTP_FIELD_SIZE]; /* of the file itself, where a redirect points to it */
    int64_t linked_size;
    int64_t offset; /* in the file, of the next byte of the body */
    http_sink *sink;
    void *user;
} exchange;

static struct curl_slist *read_authorization(void) {
    char token[1024] = "", header[sizeof token + 32];
    const char *given = environment("HF_TOKEN"), *chosen = environment("HF_TOKEN_PATH");
    path_name home = hub_home();
    path_name path = chosen ? expand_home(chosen) : format_path("%s/token", home.text);
    FILE *saved = given ? NULL : fopen(path.text, "r");
    int words = given ? sscanf(given, "%1023s", token) : saved ? fscanf(saved, "%1023s", token) : 0;
    if (saved) fclose(saved);
    if (words != 1) return NULL;
    snprintf(header, sizeof header, "Authorization: Bearer %s", token);
    return must(curl_slist_append(NULL, header));
}

/* Copies the value of a header, without the quotes and the weak mark of an ETag. */
static bool read_field(const char *line, const char *name, char value[HTTP_FIELD_SIZE]) {
    size_t length = strlen(name);
    if (strncasecmp(line, name, length) != 0 || line[length] != ':') return false;
    const char *start = line + length + 1;
    start += strspn(start, " \t");
    if (strncmp(start, "W/", 2) == 0) start += 2;
    if (*start == '"') start++;
    snprintf(value, HTTP_FIELD_SIZE, "%.*s", (int)strcspn(start, "\"\r\n"), start);
    return true;
}

static size_t on_header(const char *bytes, size_t size, size_t count, void *user) {
    exchange *self = user;
    char line[2 * HTTP_FIELD_SIZE], value[HTTP_FIELD_SIZE];
    snprintf(line, sizeof line, "%.*s", (int)(size * count), bytes);
    read_field(line, "X-Repo-Commit", self->reply.commit);
    read_field(line, "X-Error-Code", self->reply.error_code);
    read_field(line, "X-Linked-Etag", self->linked_hash);
    read_field(line, "ETag", self->reply.hash);
    if (read_field(line, "X-Linked-Size", value)) self->linked_size = strtoll(value, NULL, 10);
    if (read_field(line, "Content-Range", value) && strncmp(value, "bytes ", 6) == 0)
        self->offset = strtoll(value + 6, NULL, 10);
    return size * count;
}

static size_t on_body(const char *bytes, size_t size, size_t count, void *user) {
    exchange *self = user;
    long status = 0;
    curl_easy_getinfo(self->curl, CURLINFO_RESPONSE_CODE, &status);
    if (status != 200 && status != 206) return size * count;
    if (!self->sink(self->user, self->offset, bytes, size * count)) return 0;
    self->offset += (int64_t)(size * count);
    return size * count;
}

static void set_up(http_client *self) {
    const char *endpoint = environment("HF_ENDPOINT"), *bundle = environment("CURL_CA_BUNDLE");
    const char *patience = environment("HF_HUB_DOWNLOAD_TIMEOUT");
    long stall_seconds = patience ? strtol(patience, NULL, 10) : 0;
    if (!endpoint) endpoint = "https://huggingface.co";
    int length = (int)strlen(endpoint);
    self->endpoint = format_path("%.*s", length - (endpoint[length - 1] == '/'), endpoint);
    self->authorization = read_authorization();
    self->curl = must(curl_easy_init());
    curl_easy_setopt(self->curl, CURLOPT_USERAGENT, "felsic/" FELSIC_VERSION);
    curl_easy_setopt(self->curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(self->curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(self->curl, CURLOPT_LOW_SPEED_TIME,
                     stall_seconds > 0 ? stall_seconds : (long)STALL_SECONDS);
    curl_easy_setopt(self->curl, CURLOPT_BUFFERSIZE, 512L << 10);
    curl_easy_setopt(self->curl, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(self->curl, CURLOPT_WRITEFUNCTION, on_body);
    if (bundle) curl_easy_setopt(self->curl, CURLOPT_CAINFO, bundle);
}

void http_close(http_client *self) {
    curl_easy_cleanup(self->curl);
    curl_slist_free_all(self->authorization);
}

static bool has_scheme(const char *url, const char *scheme) {
    return strncasecmp(url, scheme, strlen(scheme)) == 0;
}

/* The same scheme, host and port, and spelt the same way. Both addresses have a scheme. */
static bool same_origin(const char *url, const char *endpoint) {
    const char *host = strstr(endpoint, "://") + 3;
    size_t length = (size_t)(host - endpoint) + strcspn(host, "/");
    return strncasecmp(url, endpoint, length) == 0 && url[length] == '/';
}

static void break_off(http_reply *reply, const char *problem) {
    reply->broken = true;
    if (!reply->problem[0]) snprintf(reply->problem, sizeof reply->problem, "%s", problem);
}

/* Makes one request. Returns where it redirects, for free(), or NULL. */
static char *request(http_client *client, exchange *self, const char *url) {
    const char *endpoint = client->endpoint.text;
    http_reply *reply = &self->reply;
    if (!has_scheme(url, "https://") &&
        !(has_scheme(url, "http://") && has_scheme(endpoint, "http://"))) {
        break_off(reply, "refused an address that is not https");
        return NULL;
    }
    self->offset = 0;
    reply->hash[0] = '\0';
    curl_easy_setopt(self->curl, CURLOPT_URL, url);
    curl_easy_setopt(self->curl, CURLOPT_HTTPHEADER,
                     same_origin(url, endpoint) ? client->authorization : NULL);
    CURLcode code = curl_easy_perform(self->curl);
    const char *next = NULL;
    curl_easy_getinfo(self->curl, CURLINFO_RESPONSE_CODE, &reply->status);
    curl_easy_getinfo(self->curl, CURLINFO_REDIRECT_URL, &next);
    if (code != CURLE_OK) break_off(reply, curl_easy_strerror(code));
    return next && !reply->broken ? must(strdup(next)) : NULL;
}

/* curl could follow redirects itself, but not stop at the one that describes the file. */
static void follow(http_client *client, exchange *self, const char *path, const char *range) {
    if (!client->curl) set_up(client);
    self->curl = client->curl;
    curl_easy_setopt(self->curl, self->sink ? CURLOPT_HTTPGET : CURLOPT_NOBODY, 1L);
    curl_easy_setopt(self->curl, CURLOPT_RANGE, range);
    curl_easy_setopt(self->curl, CURLOPT_TIMEOUT,
                     client->hurried && !self->sink ? HURRIED_SECONDS : 0L);
    curl_easy_setopt(self->curl, CURLOPT_HEADERDATA, self);
    curl_easy_setopt(self->curl, CURLOPT_WRITEDATA, self);
    curl_easy_setopt(self->curl, CURLOPT_ERRORBUFFER, self->reply.problem);
    path_name first = format_path("%s/%s", client->endpoint.text, path);
    char *url = request(client, self, first.text);
    for (int redirects = 0; url; redirects++) {
        bool described = !self->sink && self->linked_hash[0] && self->linked_size >= 0;
        if (described) self->reply.status = 200;
        if (redirects == MAX_REDIRECTS) break_off(&self->reply, "too many redirects");
        char *next = described || self->reply.broken ? NULL : request(client, self, url);
        free(url);
        url = next;
    }
    curl_easy_setopt(self->curl, CURLOPT_ERRORBUFFER, NULL);
}

http_reply http_head(http_client *self, const char *path) {
    exchange head = {.linked_size = -1};
    follow(self, &head, path, NULL);
    curl_off_t length = -1;
    curl_easy_getinfo(self->curl, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
    head.reply.size = head.linked_size >= 0 ? head.linked_size : length;
    if (head.linked_hash[0]) memcpy(head.reply.hash, head.linked_hash, HTTP_FIELD_SIZE);
    return head.reply;
}

http_reply http_get(http_client *self, const char *path, int64_t offset, int64_t end,
                    http_sink *sink, void *user) {
    exchange get = {.reply.size = -1, .sink = sink, .user = user};
    char range[48];
    int length = snprintf(range, sizeof range, "%lld-", (long long)offset);
    if (end) snprintf(range + length, sizeof range - length, "%lld", (long long)end - 1);
    follow(self, &get, path, offset || end ? range : NULL);
    return get.reply;
}
