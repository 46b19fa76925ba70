#include <gif_lib.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "image/formats.h"

static int on_read(GifFileType *gif, GifByteType *to, int count) {
    return (int)image_file_read(gif->UserData, to, count);
}

static bool gif_failure(const image_file *file, int code, felsic_error *error) {
    if (code == D_GIF_ERR_NOT_ENOUGH_MEM) return out_of_memory(error, "a GIF image");
    const char *cause = file->position == file->size ? CUT_SHORT : GifErrorString(code);
    return broken_image(error, "GIF", cause ? cause : "its data is damaged");
}

static bool read_extension(GifFileType *gif, int *transparent) {
    int code;
    GifByteType *block;
    if (!DGifGetExtension(gif, &code, &block)) return false;
    GraphicsControlBlock control;
    if (code == GRAPHICS_EXT_FUNC_CODE && block &&
        DGifExtensionToGCB(block[0], block + 1, &control))
        *transparent = control.TransparentColor;
    while (block)
        if (!DGifGetExtensionNext(gif, &block)) return false;
    return true;
}

static bool find_first_frame(GifFileType *gif, int *transparent) {
    GifRecordType record;
    while (DGifGetRecordType(gif, &record)) {
        if (record == IMAGE_DESC_RECORD_TYPE) return DGifGetImageDesc(gif);
        if (record == TERMINATE_RECORD_TYPE) gif->Error = D_GIF_ERR_NO_IMAG_DSCR;
        if (record != EXTENSION_RECORD_TYPE || !read_extension(gif, transparent)) break;
    }
    return false;
}

/* As in Pillow, a file with no colour table is grey, and an index past the table is black. */
static void fill_palette(const GifFileType *gif, int transparent, uint8_t palette[256][3]) {
    const ColorMapObject *map = gif->Image.ColorMap ? gif->Image.ColorMap : gif->SColorMap;
    for (int i = 0; i < 256; i++) {
        if (i == transparent)
            memset(palette[i], 255, 3);
        else if (map && i < map->ColorCount)
            memcpy(palette[i], &map->Colors[i], 3);
        else
            memset(palette[i], map ? 0 : i, 3);
    }
}

static bool read_frame(GifFileType *gif, int transparent, GifPixelType *line, felsic_image *image) {
    static const struct { int first, step; } passes[] = {{0, 8}, {4, 8}, {2, 4}, {1, 2}};
    uint8_t palette[256][3];
    fill_palette(gif, transparent, palette);
    const GifImageDesc *frame = &gif->Image;
    memset(image->pixels, 255, (size_t)image->width * image->height * 3);
    for (size_t pass = 0; pass < (frame->Interlace ? COUNT_OF(passes) : 1); pass++) {
        int step = frame->Interlace ? passes[pass].step : 1;
        for (int y = passes[pass].first; y < frame->Height; y += step) {
            if (!DGifGetLine(gif, line, frame->Width)) return false;
            uint8_t *to = image_pixel(image, frame->Left, frame->Top + y);
            for (ptrdiff_t x = 0; x < frame->Width; x++) memcpy(to + 3 * x, palette[line[x]], 3);
        }
    }
    return true;
}

static bool read_image(GifFileType *gif, felsic_image *image, felsic_error *error) {
    int transparent = NO_TRANSPARENT_COLOR;
    if (!find_first_frame(gif, &transparent)) return gif_failure(gif->UserData, gif->Error, error);
    const GifImageDesc *frame = &gif->Image;
    /* The canvas grows to hold a frame that overhangs it. */
    if (!image_check_size(frame->Width, frame->Height, error) ||
        !image_allocate(image, max_int(gif->SWidth, frame->Left + frame->Width),
                        max_int(gif->SHeight, frame->Top + frame->Height), 3, error))
        return false;
    GifPixelType *line = allocate(frame->Width, sizeof *line, "a GIF image", error);
    if (!line) return false;
    bool ok = read_frame(gif, transparent, line, image);
    free(line);
    return ok || gif_failure(gif->UserData, gif->Error, error);
}

bool decode_gif(image_file *file, felsic_image *image, int *orientation, felsic_error *error) {
    *orientation = 1;
    int code = 0;
    GifFileType *gif = DGifOpen(file, on_read, &code);
    if (!gif) return gif_failure(file, code, error);
    bool ok = read_image(gif, image, error);
    DGifCloseFile(gif, &code);
    return ok;
}
