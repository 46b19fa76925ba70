#include "server/log.h"

#include <microhttpd.h>
#include <netdb.h>
#include <stdio.h>

#include "server/routes.h"
#include "server/writing.h"

static void add_client(bytes *line, const exchange *ended) {
    const struct sockaddr *peer =
        MHD_get_connection_info(ended->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
    socklen_t size =
        peer->sa_family == AF_INET6 ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in);
    char address[INET6_ADDRSTRLEN];
    if (getnameinfo(peer, size, address, sizeof address, NULL, 0, NI_NUMERICHOST) == 0)
        bytes_print(line, " client=%s", address);
}

static void add_answer(bytes *line, const reply *given) {
    token_usage usage = reply_usage(given);
    const news *first = &given->news[0];
    bytes_print(line, " id=%s model=%s prompt_tokens=%d cached_tokens=%d completion_tokens=%d",
                given->id, given->request->model->id, usage.prompt, usage.cached, usage.generated);
    if (first->state.token_count) bytes_print(line, " first_token_s=%.3f", first->first_token_s);
    if (reply_failure(given))
        bytes_print(line, " error=\"%s\"", reply_failure(given)->message);
    else if (first->state.finish != FELSIC_RUNNING)
        bytes_print(line, " finish=%s", finish_reason(first, true));
}

void log_request(const exchange *ended, int status) {
    bytes line = {0};
    bytes_print(&line, "time=%s", date_of(time(NULL)).text);
    add_client(&line, ended);
    bytes_print(&line, " route=%s status=%d seconds=%.3f", route_name(ended->route), status,
                seconds_now() - ended->began);
    /* A refusal's message may quote the request, so only its kind is told. */
    if (ended->trouble.code) bytes_print(&line, " code=%s", ended->trouble.code);
    if (ended->reply) add_answer(&line, ended->reply);
    bytes_add(&line, "\n", 1);
    fputs(line.data, stderr);
    bytes_free(&line);
}
