/* felsic serve: loads the models, and runs the server until a signal has drained it. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "commands.h"
#include "console.h"
#include "hub/hub.h"
#include "runner.h"
#include "server/server.h"

static const char *source_of(const arguments *args, int index) {
    return index ? args->operands.items[index - 1] : args->model;
}

static bool check_access(const serve_options *options, felsic_error *error) {
    const char *key = options->api_key;
    if (key && (!*key || strpbrk(key, " \t\r\n")))
        return fail(error, "the API key cannot be empty or hold white space");
    for (int i = 0; i < options->origins.count; i++) {
        const char *origin = options->origins.items[i], *slashes = strstr(origin, "://");
        if (!slashes || strpbrk(slashes + 3, "/*"))
            return fail(error,
                        "--allow-origin takes one site, such as http://localhost:3000, not '%s'",
                        origin);
    }
    return true;
}

static bool load_models(const arguments *args, runner *models, int count, felsic_error *error) {
    felsic_options options = args->options;
    options.prefix_bytes = (uint64_t)args->serve.cache_mib << 20;
    /* With the tenth that it takes to notice, a client that leaves frees the CPU in a second. */
    options.step_seconds = 0.8;
    for (int i = 0; i < count; i++)
        if (!runner_open(&models[i], source_of(args, i), NULL, options, error)) return false;
    return true;
}

/* NAME=SOURCE, unless all of it is a path. */
static bool load_adapter(const runner *models, adapter_option given, adapter_offer *offer,
                         felsic_error *error) {
    size_t length = strcspn(given.source, "=");
    bool is_named = length > 0 && given.source[length] && access(given.source, F_OK) != 0;
    offer->base = given.model;
    offer->name = is_named ? must(strndup(given.source, length)) : NULL;
    offer->source = given.source + (is_named ? length + 1 : 0);
    path_name folder;
    return hub_resolve(offer->source, HUB_ADAPTER, &folder, error) &&
           (offer->adapter = felsic_adapter_open(models[given.model].model, folder.text, error));
}

static bool offer_models(server *running, const arguments *args, const runner *models, int count,
                         felsic_error *error) {
    for (int i = 0; i < count; i++) {
        model_offer offer = {source_of(args, i), models[i].model, models[i].engine,
                             args->options.precision,
                             requested_answer(args, &models[i].info->defaults)};
        offer.defaults.no_reuse = args->serve.cache_mib == 0;
        if (!server_add_model(running, &offer, error)) return false;
    }
    return true;
}

static bool announce(const server *running, bool as_json, felsic_error *error) {
    if (as_json) {
        json_object *result = must(json_object_new_object());
        put_string(result, "url", server_url(running));
        print_result(result, true);
    } else {
        printf("Listening on %s\n", server_url(running));
    }
    return flush_output(error);
}

static bool is_pending(int signal) {
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, signal);
}

static void drain(server *running) {
    int left = server_drain(running);
    if (left)
        tell_user("finishing %d request%s; a second signal breaks them off", left,
                  left == 1 ? "" : "s");
    while (server_drain(running) && !is_pending(SIGINT) && !is_pending(SIGTERM))
        nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
}

static bool serve(server *running, const arguments *args, const runner *models, int count,
                  const adapter_offer *adapters, felsic_error *error) {
    /* Blocked before the server starts its threads, so that they come to this one. */
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &endings, NULL);
    if (!offer_models(running, args, models, count, error)) return false;
    for (int i = 0; i < args->adapters.count; i++)
        if (!server_add_adapter(running, &adapters[i], error)) return false;
    if (!server_start(running, error) || !announce(running, args->json, error)) return false;
    int received;
    sigwait(&endings, &received);
    drain(running);
    return true;
}

bool serve_command(const arguments *args, felsic_error *error) {
    if (!check_access(&args->serve, error)) return false;
    int count = 1 + args->operands.count;
    runner *models = must(calloc((size_t)count, sizeof *models));
    server *running = server_create(&args->serve, error);
    adapter_offer *adapters = must(calloc((size_t)args->adapters.count + 1, sizeof *adapters));
    bool succeeded = running && load_models(args, models, count, error);
    for (int i = 0; succeeded && i < args->adapters.count; i++)
        succeeded = load_adapter(models, args->adapters.items[i], &adapters[i], error);
    succeeded = succeeded && serve(running, args, models, count, adapters, error);
    server_free(running);
    for (int i = 0; i < args->adapters.count; i++) {
        felsic_adapter_free(adapters[i].adapter);
        free(adapters[i].name);
    }
    free(adapters);
    for (int i = 0; i < count; i++) runner_close(&models[i]);
    free(models);
    return succeeded;
}
