/* What each tower and connector calls its tensors. */
#ifndef FELSIC_CHECKPOINT_VISION_NAMES_H
#define FELSIC_CHECKPOINT_VISION_NAMES_H

#include "checkpoint/tensor_names.h"

extern const tensor_names SIGLIP_NAMES, CLIP_NAMES, QWEN3_TOWER_NAMES, IDEFICS3_TOWER_NAMES;
extern const tensor_names LLAVA_NAMES, GRANITE4_VISION_NAMES, QWEN3_VL_NAMES, IDEFICS3_NAMES;

#endif
