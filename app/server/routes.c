#include "server/routes.h"

#include "server/dialects.h"
#include "server/writing.h"
#include "web/web.h"

static void handle_health(exchange *self, const fields *body) {
    (void)body;
    json_object *health = new_object();
    put_string(health, "status", "ok");
    exchange_send_json(self, health);
}

static void handle_page(exchange *self, const fields *body) {
    const web_file *file = web_find(self->path);
    if (file)
        exchange_send(self, 200, web_content_type(file), file->data, file->size);
    else
        refuse(body->trouble, 404, NULL, "the page has no %.100s", self->path);
}

/* A browser's question whether a foreign page may call. The guards have already said yes. */
static void handle_preflight(exchange *self, const fields *body) {
    (void)body;
    exchange_send(self, 204, NULL, "", 0);
}

static const route PREFLIGHT = {"OPTIONS", "*", handle_preflight, NULL, true};

static const route ROUTES[] = {
    {"POST", "/v1/chat/completions", handle_generation, &OPENAI_CHAT, false},
    {"POST", "/v1/completions", handle_generation, &OPENAI_COMPLETION, false},
    {"GET", "/v1/models", handle_openai_models, NULL, false},
    {"GET", "/v1/models/*", handle_openai_model, NULL, false},
    {"POST", "/api/chat", handle_generation, &OLLAMA_CHAT, false},
    {"POST", "/api/generate", handle_generation, &OLLAMA_GENERATE, false},
    {"GET", "/api/tags", handle_ollama_models, NULL, false},
    {"GET", "/api/ps", handle_ollama_models, NULL, false},
    {"POST", "/api/show", handle_ollama_show, NULL, false},
    {"GET", "/api/version", handle_ollama_version, NULL, false},
    {"POST", "/tiles", handle_image_plan, NULL, false},
    {"GET", "/metrics", handle_metrics, NULL, false},
    {"GET", "/health", handle_health, NULL, true},
    {"GET", "/", handle_page, NULL, true},
    {"GET", "/web/*", handle_page, NULL, true},
};

/* A slash at the end changes nothing. */
static bool matches(const char *pattern, const char *path) {
    size_t length = strcspn(pattern, "*");
    if (strncmp(pattern, path, length) != 0) return false;
    return pattern[length] || !path[length] || strcmp(path + length, "/") == 0;
}

const route *find_route(const char *method, const char *path) {
    if (route_takes(&PREFLIGHT, method)) return &PREFLIGHT;
    for (size_t i = 0; i < COUNT_OF(ROUTES); i++)
        if (matches(ROUTES[i].path, path)) return &ROUTES[i];
    return NULL;
}

bool route_takes(const route *self, const char *method) {
    return strcmp(self->method, strcmp(method, "HEAD") == 0 ? "GET" : method) == 0;
}

const char *route_name(const route *self) {
    return self ? self->path : "none";
}
