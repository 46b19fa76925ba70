/* Decodes each FILE. Writes "WIDTH HEIGHT" and the pixels, or "error STATUS MESSAGE". */
#include <stdio.h>
#include <stdlib.h>

#include "image/image.h"

/* On the heap and of the exact size, so that AddressSanitizer sees any overrun. */
static uint8_t *read_file(const char *path, size_t *size) {
    FILE *file = fopen(path, "rb");
    if (!file || fseek(file, 0, SEEK_END) != 0) exit(2);
    *size = (size_t)ftell(file);
    uint8_t *bytes = *size ? malloc(*size) : NULL;
    if (*size && (!bytes || fseek(file, 0, SEEK_SET) != 0 || fread(bytes, *size, 1, file) != 1))
        exit(2);
    fclose(file);
    return bytes;
}

int main(int count, char **arguments) {
    for (int i = 1; i < count; i++) {
        size_t size;
        uint8_t *bytes = read_file(arguments[i], &size);
        felsic_image image;
        felsic_error error;
        if (image_decode(bytes, size, &image, &error)) {
            printf("%d %d\n", image.width, image.height);
            fwrite(image.pixels, 3, (size_t)image.width * image.height, stdout);
            image_release(&image);
        } else {
            printf("error %d %s\n", error.status, error.message);
        }
        free(bytes);
    }
    return 0;
}
