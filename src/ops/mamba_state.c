/* A sequence's Mamba state between steps. */
#include <string.h>

#include "ops/mamba_layout.h"

static const char WHAT[] = "the Mamba state";

size_t mamba_state_bytes(const mamba_shape *shape) {
    return shape->layers ? sizeof(float) * layer_floats(shape) * shape->layers : 0;
}

size_t mamba_draft_bytes(const mamba_shape *shape) {
    return sizeof(float) * draft_floats(shape) * shape->layers;
}

bool mamba_snapshot_allocate(mamba_state *self, const mamba_shape *shape, felsic_error *error) {
    size_t bytes = mamba_state_bytes(shape);
    *self = (mamba_state){0};
    return memory_check(bytes + mamba_draft_bytes(shape), WHAT, error) &&
           region_allocate(&self->memory, bytes, WHAT, error);
}

bool mamba_state_allocate(mamba_state *self, const mamba_shape *shape, felsic_error *error) {
    if (!mamba_snapshot_allocate(self, shape, error) ||
        !region_allocate(&self->drafts, mamba_draft_bytes(shape), WHAT, error)) {
        mamba_state_free(self);
        return false;
    }
    /* Touched now, so that the next sequence's check finds it taken. */
    memset(self->memory.data, 0, self->memory.size);
    return true;
}

void mamba_state_advance(mamba_state *self, const span *rows) {
    self->position = certain_end(rows);
    self->side = !self->side;
}

void mamba_state_freeze(mamba_state *self) {
    region_free(&self->drafts);
}

void mamba_state_copy(mamba_state *self, const mamba_state *source) {
    memcpy(self->memory.data, source->memory.data, source->memory.size);
    self->position = source->position;
}

void mamba_state_free(mamba_state *self) {
    region_free(&self->memory);
    region_free(&self->drafts);
    self->position = 0;
}
