/* Each page of an image file, and a bare EXIF block. */
#include "image/document.h"
#include "image/orientation.h"
#include "parts.h"

enum { PAGES_READ = 3 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    int orientation = exif_orientation(data, size);
    require(orientation >= 0 && orientation <= 8);
    if (image_file_kind(data, size) == FILE_PDF) return 0; /* another program reads those */
    felsic_error error = {0};
    felsic_document *document = document_open("input", data, size, NULL, &error);
    if (!document) require_message(&error);
    for (int page = 1; document && page <= document->page_count && page <= PAGES_READ; page++) {
        felsic_image image = {0};
        if (document_render(document, page, NULL, &image, &error))
            require(image.pixels && image_check_size(image.width, image.height, &error));
        else
            require_message(&error);
        image_release(&image);
    }
    document_free(document);
    return 0;
}
