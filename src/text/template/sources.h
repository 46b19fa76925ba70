/* Finds a folder's chat template and special tokens, in transformers' order of precedence. */
#ifndef FELSIC_TEXT_TEMPLATE_SOURCES_H
#define FELSIC_TEXT_TEMPLATE_SOURCES_H

#include "base/buffer.h"
#include "base/file.h"
#include "base/json.h"

typedef struct {
    file_path path; /* the file that held `usual` */
    buffer usual;
    buffer with_tools;           /* has no data unless there is a template named "tool_use" */
    json_object *special_tokens; /* strings, under names such as "bos_token" */
} template_sources;

/* `self` starts zeroed, and is to be freed even after a failure. */
bool template_sources_read(const char *folder, bool vision, template_sources *self,
                           felsic_error *error);
void template_sources_free(template_sources *self);

#endif
