/* What an image of a given size becomes in a prompt. */
#include "inspect/subject.h"

enum { MAX_SQUARE = 256, USUAL_FEWEST_ROWS = 4, USUAL_MOST_ROWS = 16384 };

static int pixel_limit(const subject *self, const json_object *processor, const char *key,
                       const char *edge, int usual) {
    json_object *limit = json_member(processor, key);
    if (!limit) limit = json_member(json_member(processor, "size"), edge);
    if (!limit) limit = json_member(self->config, key);
    return json_object_get_int(limit) > 0 ? json_object_get_int(limit) : usual;
}

/* A tower that merges patches reads an image whole, which is all there is to know of its rows. */
static bool survey_tiling(const subject *self, tiling_config *tiling) {
    double square = (double)survey_count(&self->tower, "patch_size") *
                    survey_count(&self->tower, "spatial_merge_size");
    if (square < 1 || square > MAX_SQUARE) return false;
    int area = (int)(square * square);
    json_object *processor = read_beside(self, "preprocessor_config.json");
    *tiling = (tiling_config){
        .scheme = TILING_WHOLE,
        .tile_size = (int)square,
        .tile_side = 1,
        .min_pixels =
            pixel_limit(self, processor, "min_pixels", "shortest_edge", USUAL_FEWEST_ROWS * area),
        .max_pixels =
            pixel_limit(self, processor, "max_pixels", "longest_edge", USUAL_MOST_ROWS * area),
    };
    json_object_put(processor);
    return true;
}

static bool find_tiling(const subject *self, tiling_config *tiling) {
    const model_description *model = self->loaded ? &self->loaded->description : NULL;
    if (!model) return survey_tiling(self, tiling);
    *tiling = model->vision.tiling;
    if (model->vision.processor_assumed && tiling->scheme == TILING_WHOLE)
        survey_tiling(self, tiling);
    return model->has_vision;
}

static tiling_plan plan_image(subject *self, int width, int height) {
    report *out = &self->out;
    tiling_config tiling;
    tiling_plan plan;
    felsic_error problem;
    if (!find_tiling(self, &tiling)) {
        report_warning(out, "the image's rows are not known: %s",
                       self->loaded ? "this is a text model"
                                    : "felsic does not tile for this model");
        return (tiling_plan){0};
    }
    if (!tiling_make_plan(&tiling, width, height, &plan, &problem)) {
        report_warning(out, "%s", problem.message);
        return (tiling_plan){0};
    }
    report_check(out, "image_tokens", "%d for %dx%d pixels", plan.row_count, width, height);
    if (self->outline.context && plan.row_count > self->outline.context)
        report_warning(out, "the image's %d rows are beyond the model's context of %d",
                       plan.row_count, self->outline.context);
    return plan;
}

bool count_image_rows(subject *self, felsic_error *error) {
    report *out = &self->out;
    const felsic_image *image = self->options.image;
    int width = image ? image->width : self->options.image_width;
    int height = image ? image->height : self->options.image_height;
    tiling_plan plan = {0};
    if (width || height) {
        if (!image_check_size(width, height, error)) return false;
        plan = plan_image(self, width, height);
    } else if (self->outline.tower.layers) {
        report_check(out, "image_tokens", "counted for each image, from its size");
    }
    report_count(out, out->root, "image_rows", plan.row_count);
    report_count(out, out->root, "image_tiles", plan.tile_count);
    report_count(out, out->root, "image_grid_rows", plan.grid_rows);
    report_count(out, out->root, "image_grid_columns", plan.grid_columns);
    return true;
}
