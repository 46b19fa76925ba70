#include "base/program.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/system.h"

enum { OUTPUT, ERRORS, STREAM_COUNT };

/* Returns an errno, or 0. */
static int start(const program_call *call, const int *ends, pid_t *child) {
    posix_spawn_file_actions_t actions;
    int problem = posix_spawn_file_actions_init(&actions);
    if (problem) return problem;
    const int streams[] = {call->input, ends[OUTPUT], ends[ERRORS]};
    for (int i = 0; i < 3 && !problem; i++)
        problem = posix_spawn_file_actions_adddup2(&actions, streams[i], i);
    if (!problem)
        problem =
            posix_spawnp(child, call->words[0], &actions, NULL, (char **)call->words, environ);
    posix_spawn_file_actions_destroy(&actions);
    return problem;
}

/* The limit on processor time ends a child that has outlived us. */
static void confine(const program_call *call, pid_t child) {
#ifdef __linux__
    rlim_t seconds = (rlim_t)call->seconds + 2;
    prlimit(child, RLIMIT_AS, &(struct rlimit){call->memory_bytes, call->memory_bytes}, NULL);
    prlimit(child, RLIMIT_CPU, &(struct rlimit){seconds, seconds}, NULL);
#else
    (void)call;
    (void)child;
#endif
}

/* False at the stream's end. */
static bool read_some(int descriptor, int stream, program_result *result) {
    char bytes[1 << 16];
    ssize_t count = read(descriptor, bytes, sizeof bytes);
    if (count <= 0) return count < 0 && errno == EINTR;
    size_t used = strlen(result->errors), room = sizeof result->errors - 1 - used;
    if (stream == OUTPUT)
        buffer_append(&result->output, bytes, (size_t)count);
    else
        memcpy(result->errors + used, bytes, (size_t)count < room ? (size_t)count : room);
    return true;
}

static bool collect(const program_call *call, const int *ends, program_result *result,
                    felsic_error *error) {
    struct pollfd open[] = {{ends[OUTPUT], POLLIN, 0}, {ends[ERRORS], POLLIN, 0}};
    const char *name = call->words[0];
    for (double waited = 0; open[OUTPUT].fd >= 0 || open[ERRORS].fd >= 0;) {
        if (waited > call->seconds)
            return failure(error, FELSIC_TOO_LARGE, "%s took over %g seconds", name, call->seconds);
        double began = system_seconds();
        int ready = poll(open, STREAM_COUNT, 100);
        for (int i = 0; i < STREAM_COUNT && ready > 0; i++)
            if (open[i].revents && !read_some(open[i].fd, i, result)) open[i].fd = -1;
        /* Time spent suspended, as by Ctrl-Z, does not count. */
        double took = system_seconds() - began;
        waited += took < 1 ? took : 1;
        if (result->output.failed) return out_of_memory(error, "a program's output");
        if (result->output.length > call->output_bytes)
            return failure(error, FELSIC_TOO_LARGE, "%s wrote over %zu bytes", name,
                           call->output_bytes);
    }
    return true;
}

static bool follow(const program_call *call, pid_t child, const int *ends, program_result *result,
                   felsic_error *error) {
    confine(call, child);
    bool collected = collect(call, ends, result, error);
    if (!collected) kill(child, SIGKILL);
    /* A host that ignores SIGCHLD leaves no status to be had, and only the output to go by. */
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
    result->status = WEXITSTATUS(status);
    return collected &&
           (WIFEXITED(status) || failure(error, FELSIC_BAD_INPUT, "%s was ended by signal %d",
                                         call->words[0], WTERMSIG(status)));
}

bool program_run(const program_call *call, program_result *result, felsic_error *error) {
    *result = (program_result){0};
    int ours[STREAM_COUNT], theirs[STREAM_COUNT], pipes = 0;
    for (int ends[2]; pipes < STREAM_COUNT && pipe2(ends, O_CLOEXEC) == 0; pipes++) {
        ours[pipes] = ends[0];
        theirs[pipes] = ends[1];
    }
    pid_t child = 0;
    int problem = pipes < STREAM_COUNT ? EMFILE : start(call, theirs, &child);
    for (int i = 0; i < pipes; i++) close(theirs[i]);
    bool ran = problem ? failure(error, problem == ENOENT ? FELSIC_UNSUPPORTED : FELSIC_IO,
                                 "cannot run %s: %s", call->words[0], strerror(problem))
                       : follow(call, child, ours, result, error);
    for (int i = 0; i < pipes; i++) close(ours[i]);
    return ran;
}
