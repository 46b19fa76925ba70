/* Reads records of six int32 (width, height, new width, new height, filter, threads), each followed
 * by its pixels. Writes the resized pixels. */
#include <stdio.h>

#include "image/pixels.h"
#include "image/resize.h"

int main(void) {
    int32_t job[6];
    bool ok = true;
    felsic_error error = {.message = "the input is cut short"};
    while (ok && fread(job, sizeof job, 1, stdin) == 1) {
        felsic_image source = {0}, target = {0};
        thread_pool *pool = pool_create(job[5], &error);
        ok = pool && image_allocate(&source, job[0], job[1], 3, &error) &&
             image_allocate(&target, job[2], job[3], 3, &error) &&
             fread(source.pixels, (size_t)job[0] * job[1] * 3, 1, stdin) == 1 &&
             image_resize(&source, (resize_filter)job[4], pool, &target, &error);
        if (ok) fwrite(target.pixels, 3, (size_t)target.width * target.height, stdout);
        image_release(&source);
        image_release(&target);
        pool_free(pool);
    }
    if (!ok) fprintf(stderr, "%s\n", error.message);
    return !ok;
}
