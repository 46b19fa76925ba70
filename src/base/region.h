/* Large runs of memory, taken from the system and given back whole. A zeroed region is empty. */
#ifndef FELSIC_BASE_REGION_H
#define FELSIC_BASE_REGION_H

#include "base/error.h"

typedef struct {
    char *data;
    size_t size;
} region;

/* The system lends more than it has and kills the borrower later, so large needs ask first. */
bool memory_check(size_t bytes, const char *what, felsic_error *error);

/* Zeroed and page-aligned. It takes no real memory until it is touched. */
bool region_allocate(region *self, size_t size, const char *what, felsic_error *error);
void region_free(region *self);

/* Asks for huge pages, which spare a stream of weights most of its address translations. */
void prefer_huge_pages(const void *data, size_t size);

#endif
