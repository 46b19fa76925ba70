/* What a page is asked, in the words that suit the model. */
#ifndef FELSIC_API_BATCH_QUESTION_H
#define FELSIC_API_BATCH_QUESTION_H

#include "api/model.h"

typedef enum { FORM_TEXT, FORM_MARKDOWN, FORM_DOCTAGS, FORM_TABLE, FORM_JSON } answer_form;

/* Each member is borrowed, and NULL if absent. */
typedef struct {
    const char *task;
    json_object *prompt, *system, *schema, *messages;
} question;

/* `line`, which may be NULL, over `common`: objects with the keys of a line of requests. */
question question_merge(const json_object *common, const json_object *line);
bool question_check(const question *self, felsic_error *error);

bool writes_doctags(const felsic_model *model);

/* `image` may be NULL. */
felsic_prompt *question_prompt(const question *self, const felsic_model *model, felsic_image *image,
                               answer_form *form, felsic_error *error);

#endif
