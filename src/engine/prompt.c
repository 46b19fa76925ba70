#include "engine/prompt.h"

#include <nettle/sha2.h>
#include <stdlib.h>

static const char WHAT[] = "the prompt";

static size_t token_count(const buffer *ids) {
    return ids->length / sizeof(int32_t);
}

static void append_tokens(buffer *ids, int32_t id, int count) {
    for (int i = 0; i < count; i++) buffer_append(ids, &id, sizeof id);
}

/* Appends the tokens of `text`, and empties it. */
static bool append_text(const felsic_tokenizer *tokenizer, buffer *text, buffer *ids,
                        felsic_error *error) {
    tokenizer_input input = {.text = text->data, .length = text->length};
    text->length = 0;
    return text->failed ? out_of_memory(error, WHAT)
                        : tokenizer_encode(tokenizer, &input, ids, error);
}

/* Split tiles are each announced by their place in the grid, and the overview comes last. */
static bool append_marked_tiles(const felsic_tokenizer *tokenizer, const tiling_plan *plan,
                                int32_t image_token, buffer *ids, felsic_error *error) {
    static const char fence[] = "<fake_token_around_image>";
    buffer text = {0};
    bool ok = true;
    for (int tile = 0; ok && tile < plan->tile_count; tile++) {
        if (tile > 0 && tile % plan->grid_columns == 0) buffer_printf(&text, "\n");
        if (tile < plan->tile_count - 1)
            buffer_printf(&text, "%s<row_%d_col_%d>", fence, tile / plan->grid_columns + 1,
                          tile % plan->grid_columns + 1);
        else
            buffer_printf(&text, "%s%s<global-img>", tile > 0 ? "\n" : "", fence);
        ok = append_text(tokenizer, &text, ids, error);
        append_tokens(ids, image_token, plan->row_count / plan->tile_count);
    }
    buffer_printf(&text, "%s", fence);
    ok = ok && append_text(tokenizer, &text, ids, error);
    buffer_free(&text);
    return ok;
}

static bool append_image(const vision_description *vision, const felsic_tokenizer *tokenizer,
                         const felsic_image *pixels, prompt_image *image, buffer *ids,
                         felsic_error *error) {
    if (!tiling_make_plan(&vision->tiling, pixels->width, pixels->height, &image->plan, error))
        return false;
    image->start = (int)token_count(ids);
    if (vision->tiling.scheme != TILING_SPLIT)
        append_tokens(ids, vision->image_token, image->plan.row_count);
    else if (!append_marked_tiles(tokenizer, &image->plan, vision->image_token, ids, error))
        return false;
    image->end = (int)token_count(ids);
    return true;
}

static bool expand_images(felsic_prompt *self, const felsic_tokenizer *tokenizer,
                          const int32_t *ids, size_t count, felsic_image *const *images,
                          felsic_error *error) {
    const vision_description *vision = &self->model->description.vision;
    buffer expanded = {0};
    bool ok = true;
    int next = 0;
    for (size_t i = 0; ok && i < count; i++) {
        if (next < self->image_count && ids[i] == vision->image_token) {
            ok = append_image(vision, tokenizer, images[next], &self->images[next], &expanded,
                              error);
            next++;
        } else {
            append_tokens(&expanded, ids[i], 1);
        }
    }
    self->tokens = (int32_t *)expanded.data;
    if (!ok) return false;
    if (expanded.failed) return out_of_memory(error, WHAT);
    if (token_count(&expanded) > (size_t)self->model->options.context)
        return failure(error, FELSIC_TOO_LARGE,
                       "the prompt has %zu tokens, but the context holds %d",
                       token_count(&expanded), self->model->options.context);
    self->length = (int)token_count(&expanded);
    return self->length > 0 || failure(error, FELSIC_BAD_INPUT, "the prompt is empty");
}

static bool index_rows(felsic_prompt *self, felsic_error *error) {
    const model_description *model = &self->model->description;
    self->image_rows = allocate(self->length, sizeof(int), WHAT, error);
    if (!self->image_rows) return false;
    for (int i = 0; i < self->length; i++) {
        self->image_rows[i] = -1;
        if (self->tokens[i] < 0 || self->tokens[i] >= model->vocab_size)
            return failure(error, FELSIC_BAD_INPUT,
                           "the prompt holds token %d, but config.json's vocab_size is %d",
                           self->tokens[i], model->vocab_size);
    }
    for (const prompt_image *image = self->images; image < self->images + self->image_count;
         image++)
        for (int i = image->start, row = 0; i < image->end && row < image->plan.row_count; i++)
            if (self->tokens[i] == model->vision.image_token) self->image_rows[i] = row++;
    return true;
}

/* A whole image's rows lie on its grid, and the text goes on from the end of its longer side. */
static bool place_rows(felsic_prompt *self, felsic_error *error) {
    if (self->model->description.vision.tiling.scheme != TILING_WHOLE) return true;
    self->places = allocate(self->length, sizeof *self->places, WHAT, error);
    if (!self->places) return false;
    const prompt_image *image = self->images;
    for (int i = 0, next = 0; i < self->length; i++) {
        int row = self->image_rows[i], across = row < 0 ? 1 : image->plan.grid_columns;
        self->places[i] = row < 0 ? (rope_place){{next, next, next}}
                                  : (rope_place){{next, next + row / across, next + row % across}};
        if (row < 0)
            next++;
        else if (i + 1 == image->end)
            next += max_int(image++->plan.grid_rows, across);
        self->shift = next - self->length;
    }
    return true;
}

static bool cut_image(const tiling_config *tiling, const felsic_image *pixels, thread_pool *pool,
                      prompt_image *image, felsic_error *error) {
    const tiling_plan *plan = &image->plan;
    size_t bytes = plan->tile_count * tiling_tile_bytes(tiling, plan);
    image->tiles = allocate(bytes, 1, "an image's tiles", error);
    if (!image->tiles || !tiling_cut(tiling, plan, pixels, pool, image->tiles, error)) return false;
    struct sha256_ctx hash;
    sha256_init(&hash);
    sha256_update(&hash, sizeof *plan, (const uint8_t *)plan);
    sha256_update(&hash, bytes, image->tiles);
    sha256_digest(&hash, sizeof image->digest, (uint8_t *)&image->digest);
    return true;
}

static bool cut_images(felsic_prompt *self, felsic_image *const *images, felsic_error *error) {
    if (self->image_count == 0) return true;
    thread_pool *pool = pool_create(self->model->options.threads, error);
    bool ok = pool != NULL;
    for (int i = 0; ok && i < self->image_count; i++)
        ok = cut_image(&self->model->description.vision.tiling, images[i], pool, &self->images[i],
                       error);
    pool_free(pool);
    return ok;
}

felsic_prompt *prompt_create(const checkpoint *model, const felsic_tokenizer *tokenizer,
                             const int32_t *ids, size_t count, felsic_image *const *images,
                             int image_count, felsic_error *error) {
    felsic_prompt *self = allocate(1, sizeof *self, WHAT, error);
    if (!self) return NULL;
    self->model = model;
    self->images = allocate(image_count, sizeof *self->images, WHAT, error);
    self->image_count = image_count;
    if (self->images && expand_images(self, tokenizer, ids, count, images, error) &&
        index_rows(self, error) && place_rows(self, error) && cut_images(self, images, error))
        return self;
    prompt_free(self);
    return NULL;
}

void prompt_free(felsic_prompt *self) {
    if (!self) return;
    for (int i = 0; self->images && i < self->image_count; i++) free(self->images[i].tiles);
    free(self->images);
    free(self->image_rows);
    free(self->places);
    free(self->tokens);
    free(self);
}

void prompt_keys(const felsic_prompt *self, uint64_t *keys) {
    for (int i = 0; i < self->length; i++) keys[i] = (uint64_t)self->tokens[i];
    for (const prompt_image *image = self->images; image < self->images + self->image_count;
         image++)
        for (int i = image->start; i < image->end; i++)
            if (self->image_rows[i] >= 0)
                keys[i] = image->digest.words[self->image_rows[i] % COUNT_OF(image->digest.words)] |
                          1ULL << 63;
}
