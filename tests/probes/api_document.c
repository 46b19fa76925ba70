/* FILE PAGES [MODEL]: writes "PAGE WIDTH HEIGHT" and the pixels of each page, or "error MESSAGE".
 */
#include "image/image.h"
#include "probe.h"

int main(int count, char **arguments) {
    felsic_model *model = count > 3 ? open_model(arguments[3], "q8", (felsic_options){0}) : NULL;
    felsic_document *document = felsic_document_open(arguments[1], arguments[2], &error);
    int page_count = 0;
    const int *pages = document ? felsic_document_pages(document, &page_count) : NULL;
    if (!document) printf("error %s\n", error.message);
    for (int i = 0; i < page_count; i++) {
        felsic_image *image = felsic_document_render(document, pages[i], model, &error);
        if (image) {
            printf("%d %d %d\n", pages[i], image->width, image->height);
            fwrite(image->pixels, 3, (size_t)image->width * image->height, stdout);
        } else {
            printf("error %s\n", error.message);
        }
        felsic_image_free(image);
    }
    felsic_document_free(document);
    felsic_model_free(model);
    return 0;
}
