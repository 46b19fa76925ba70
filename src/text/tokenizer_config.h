/* What transformers reads beside tokenizer.json: tokenizer_config.json and, where that is too old
 * to list its added tokens, special_tokens_map.json and added_tokens.json. */
#ifndef FELSIC_TEXT_TOKENIZER_CONFIG_H
#define FELSIC_TEXT_TOKENIZER_CONFIG_H

#include "base/json.h"

/* Edits `root`, the folder's tokenizer.json, into the tokenizer that transformers builds. */
bool tokenizer_config_apply(const char *folder, json_object *root, felsic_error *error);

/* A new object from names such as "bos_token" to strings, or NULL with an error. */
json_object *tokenizer_config_named_tokens(const char *folder, felsic_error *error);

#endif
