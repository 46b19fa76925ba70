#include "base/region.h"

#include <sys/mman.h>

#include "base/system.h"

static double megabytes(uint64_t bytes) {
    return (double)bytes / 1e6;
}

bool memory_check(size_t bytes, const char *what, felsic_error *error) {
    uint64_t available = system_free_memory();
    return bytes <= available || failure(error, FELSIC_NO_MEMORY,
                                         "not enough memory for %s: %.0f MB needed, %.0f MB free",
                                         what, megabytes(bytes), megabytes(available));
}

bool region_allocate(region *self, size_t size, const char *what, felsic_error *error) {
    *self = (region){0};
    if (size == 0) return true;
    void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED)
        return failure(error, FELSIC_NO_MEMORY, "not enough memory for %s: %.0f MB needed", what,
                       megabytes(size));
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
