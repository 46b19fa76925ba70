/* For LD_PRELOAD: makes one allocation fail. A site is the place that asks for memory, together
 * with the program's own three calls above it.
 *
 *   ALLOCATION_LOG=FILE        gets a line with the site of each allocation
 *   ALLOCATION_FAULT='SITE N'  fails that site's N-th, from 0; the log then gets only that one */
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { FRAMES = 24, OWN_CALLS = 3, SITE_SIZE = 96, PAGE = 4096 };

static bool armed;
static int log_file;
static uintptr_t program_start, program_size;
static char doomed_site[SITE_SIZE];
static atomic_int spared;
static __attribute__((tls_model("initial-exec"))) _Thread_local bool is_inside;

static int find_program(struct dl_phdr_info *first, size_t size, void *user) {
    (void)size, (void)user;
    program_start = first->dlpi_addr;
    for (const ElfW(Phdr) *part = first->dlpi_phdr; part < first->dlpi_phdr + first->dlpi_phnum;
         part++)
        if (part->p_type == PT_LOAD) program_size = part->p_vaddr + part->p_memsz;
    return 1;
}

__attribute__((constructor)) static void arm(void) {
    const char *log = getenv("ALLOCATION_LOG"), *fault = getenv("ALLOCATION_FAULT");
    int count = 0;
    if (fault) sscanf(fault, "%95s %d", doomed_site, &count);
    spared = count;
    dl_iterate_phdr(find_program, NULL);
    backtrace((void *[1]){0}, 1); /* the first call loads a library */
    unsetenv("LD_PRELOAD");
    armed = log &&
            (log_file = open(log, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600)) >= 0;
}

/* Offsets in the program are for addr2line. In a library, only that within a page is constant. */
static int write_site(const char *function, uintptr_t caller, char *site) {
    void *frames[FRAMES];
    bool is_own = caller - program_start < program_size;
    int length =
        sprintf(site, "%s:%s:%zx", is_own ? "own" : "library", function, (size_t)(caller % PAGE));
    for (int i = 0, own = 0, count = backtrace(frames, FRAMES); i < count && own < OWN_CALLS; i++) {
        size_t offset = (uintptr_t)frames[i] - program_start;
        if (offset >= program_size) continue;
        length += sprintf(site + length, "-%zx", offset - 1);
        own++;
    }
    return length;
}

static bool fails(const char *function, void *caller) {
    if (!armed || is_inside || spared < 0) return false;
    is_inside = true;
    char site[SITE_SIZE];
    int length = write_site(function, (uintptr_t)caller, site);
    bool doomed = strcmp(site, doomed_site) == 0 && spared-- == 0;
    site[length++] = '\n';
    if ((doomed || !*doomed_site) && write(log_file, site, (size_t)length) != length) abort();
    is_inside = false;
    if (doomed) errno = ENOMEM;
    return doomed;
}

#define FAILS() fails(__func__, __builtin_return_address(0))
#define NEXT(name)                 \
    static __typeof__(name) *next; \
    if (!next) next = (__typeof__(name) *)dlsym(RTLD_NEXT, #name)

void *malloc(size_t size) {
    NEXT(malloc);
    return FAILS() ? NULL : next(size);
}

void *calloc(size_t nmemb, size_t size) {
    NEXT(calloc);
    return FAILS() ? NULL : next(nmemb, size);
}

void *realloc(void *ptr, size_t size) {
    NEXT(realloc);
    return FAILS() ? NULL : next(ptr, size);
}

char *strdup(const char *s) {
    if (FAILS()) return NULL;
    NEXT(malloc);
    char *copy = next(strlen(s) + 1);
    return copy ? memcpy(copy, s, strlen(s) + 1) : NULL;
}

void *mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset) {
    if (FAILS()) return MAP_FAILED;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the system gives the address as a number.
    return (void *)syscall(SYS_mmap, addr, len, prot, flags, fd, offset);
}
