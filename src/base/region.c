#include "base/region.h"

#include <sys/mman.h>

#include "base/system.h"

enum { MEGABYTE = 1000 * 1000 };

/* Rounded up, so that a need is never 0, nor the same as the smaller amount that is free. */
static size_t needed_megabytes(size_t bytes) {
    return bytes / MEGABYTE + (bytes % MEGABYTE != 0);
}

bool memory_check(size_t bytes, const char *what, felsic_error *error) {
    uint64_t available = system_free_memory();
    return bytes <= available ||
           failure(error, FELSIC_NO_MEMORY, "not enough memory for %s: %zu MB needed, %zu MB free",
                   what, needed_megabytes(bytes), (size_t)available / MEGABYTE);
}

bool region_allocate(region *self, size_t size, const char *what, felsic_error *error) {
    *self = (region){0};
    if (size == 0) return true;
    void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED)
        return failure(error, FELSIC_NO_MEMORY, "not enough memory for %s: %zu MB needed", what,
                       needed_megabytes(size));
    prefer_huge_pages(data, size);
    *self = (region){data, size};
    return true;
}

void region_free(region *self) {
    if (self->data) munmap(self->data, self->size);
    *self = (region){0};
}

void prefer_huge_pages(const void *data, size_t size) {
#ifdef MADV_HUGEPAGE
    madvise((void *)data, size, MADV_HUGEPAGE);
#endif
}
