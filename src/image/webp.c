#include <webp/decode.h>
#include <webp/demux.h>

#include "image/formats.h"

/* An animation's first frame may cover only part of the canvas. The rest stays transparent. */
static bool read_frame(const WebPIterator *frame, felsic_image *image, felsic_error *error) {
    size_t stride = (size_t)image->width * 4;
    size_t start = frame->y_offset * stride + (size_t)frame->x_offset * 4;
    WebPDecoderConfig config = {.output = {.colorspace = MODE_RGBA, .is_external_memory = 1}};
    config.output.u.RGBA = (WebPRGBABuffer){.rgba = image->pixels + start,
                                            .stride = (int)stride,
                                            .size = image->height * stride - start};
    VP8StatusCode status = WebPDecode(frame->fragment.bytes, frame->fragment.size, &config);
    if (status == VP8_STATUS_OUT_OF_MEMORY) return out_of_memory(error, "a WebP image");
    if (status != VP8_STATUS_OK) return broken_image(error, "WebP", "its pixel data is damaged");
    image_from_rgba(image);
    return true;
}

static bool read_first_frame(const WebPDemuxer *chunks, felsic_image *image, felsic_error *error) {
    WebPIterator frame;
    if (!WebPDemuxGetFrame(chunks, 1, &frame)) return broken_image(error, "WebP", "no frame");
    bool ok = image_allocate(image, WebPDemuxGetI(chunks, WEBP_FF_CANVAS_WIDTH),
                             WebPDemuxGetI(chunks, WEBP_FF_CANVAS_HEIGHT), 4, error) &&
              read_frame(&frame, image, error);
    WebPDemuxReleaseIterator(&frame);
    return ok;
}

bool decode_webp(image_file *file, felsic_image *image, int *orientation, felsic_error *error) {
    WebPDemuxer *chunks = WebPDemux(&(WebPData){file->bytes, file->size});
    if (!chunks) return broken_image(error, "WebP", CUT_SHORT " or damaged");
    WebPChunkIterator exif;
    if (WebPDemuxGetChunk(chunks, "EXIF", 1, &exif))
        *orientation = exif_orientation(exif.chunk.bytes, exif.chunk.size);
    WebPDemuxReleaseChunkIterator(&exif);
    bool ok = read_first_frame(chunks, image, error);
    WebPDemuxDelete(chunks);
    return ok;
}
