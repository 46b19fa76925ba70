/* Checks a caller's messages and variables, and turns them into a template's values. */
#ifndef FELSIC_TEXT_TEMPLATE_CONVERSATION_H
#define FELSIC_TEXT_TEMPLATE_CONVERSATION_H

#include "base/json.h"
#include "text/template/value.h"

/* The shape in which a template is given each message's content. */
typedef enum {
    CONTENT_STRING,
    CONTENT_PARTS,
} content_form;

enum { MAX_ROLES = 32 };

/* The origin of a message's text names its role, so that a render shows what was left out. */
typedef struct {
    str name;
    bool has_text, has_later_text; /* "later" is in any part but a message's first */
    bool joins_parts;              /* the template reads only the first part */
} chat_role;

/* All zeros but for `form` and `expands_tags` at first. */
typedef struct {
    content_form form;
    bool expands_tags; /* the template may then leave out a user's text */
    chat_role roles[MAX_ROLES];
    int role_count;
} conversation;

/* `where` names the value in messages. */
value import_json(jinja *j, json_object *source, uint8_t origin, const char *where);
value import_messages(jinja *j, conversation *self, json_object *messages);
/* The content of a message that has no images, its parts joined. */
str message_text(jinja *j, json_object *message, size_t index);

/* False when the template passed over later parts; import again to give it them joined. Fails when
 * it passed over a whole role. */
bool conversation_is_rendered(jinja *j, conversation *self, str prompt);

#endif
