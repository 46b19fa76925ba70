/* felsic: IBM Granite vision and language models on the CPU.
 *
 * A call that can fail returns NULL or false and fills `error`. The library never prints or exits.
 * What a call returns belongs to the caller, who releases it with the matching `_free`; each of
 * those accepts NULL. Arguments are borrowed for the call unless its comment says otherwise.
 *
 * Tokenizers, images, documents, inputs, models, adapters, prompts and grammars never change once
 * made, and any thread may use them. An engine, its sequences and its batches belong to one thread
 * at a time.
 */
#ifndef FELSIC_H
#define FELSIC_H

#include "felsic/types.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct felsic_tokenizer felsic_tokenizer;
typedef struct felsic_image felsic_image;
typedef struct felsic_document felsic_document;
typedef struct felsic_model felsic_model;
typedef struct felsic_prompt felsic_prompt;
typedef struct felsic_engine felsic_engine;
typedef struct felsic_sequence felsic_sequence;
typedef struct felsic_inputs felsic_inputs;
typedef struct felsic_batch felsic_batch;

const char *felsic_version(void);

/* Needs only the folder's tokenizer.json, and heeds tokenizer_config.json. */
felsic_tokenizer *felsic_tokenizer_open(const char *folder, felsic_error *error);
void felsic_tokenizer_free(felsic_tokenizer *tokenizer);
/* Matches every added token. Release `*ids` with free(). */
bool felsic_tokenize(const felsic_tokenizer *tokenizer, const char *text, size_t length,
                     int32_t **ids, size_t *count, felsic_error *error);

/* PNG, JPEG, WebP, TIFF or GIF, of up to 180 megapixels. `name` is for messages. */
felsic_image *felsic_image_decode(const void *bytes, size_t size, const char *name,
                                  felsic_error *error);
/* Copies `rgb`, which is [height, width, 3] bytes with no padding. */
felsic_image *felsic_image_from_pixels(const void *rgb, int width, int height, felsic_error *error);
void felsic_image_free(felsic_image *image);

/* A PDF, a TIFF of any number of pages, or any other image as one page. `pages` chooses among those
 * of a PDF or TIFF, as in "1-3,7,10-", or is NULL for all; it must leave at least one. */
felsic_document *felsic_document_open(const char *path, const char *pages, felsic_error *error);
/* Copies the bytes. `name` is for messages. */
felsic_document *felsic_document_decode(const void *bytes, size_t size, const char *name,
                                        const char *pages, felsic_error *error);
void felsic_document_free(felsic_document *document);
/* The numbers of the chosen pages, from 1, rising. They last as long as the document. */
const int *felsic_document_pages(const felsic_document *document, int *count);
/* A PDF's page is drawn as large as `model` can use, or at 150 dpi if that is NULL. */
felsic_image *felsic_document_render(const felsic_document *document, int page,
                                     const felsic_model *model, felsic_error *error);
/* Every chosen page, for one prompt: `images` has room for their count. Gives up, leaving nothing
 * to free, as soon as they pass the context. */
bool felsic_document_render_all(const felsic_document *document, const felsic_model *model,
                                felsic_image **images, felsic_error *error);
/* Only checks the spelling of `pages`. */
bool felsic_pages_check(const char *pages, felsic_error *error);

/* Explains and checks a folder or a config file, without loading weights. Returns the JSON object
 * of docs/inspect.md, for free(). A model that felsic cannot run is no failure. `options` may be
 * NULL. */
char *felsic_inspect(const char *path, const felsic_inspection *options, felsic_error *error);

/* Loads a Hugging Face folder. `options` may be NULL. A model outlives its prompts and engines. */
felsic_model *felsic_model_open(const char *folder, const felsic_options *options,
                                felsic_error *error);
void felsic_model_free(felsic_model *model);
const felsic_info *felsic_model_info(const felsic_model *model);
/* A token's bytes, which need not be whole UTF-8 and have no NUL after them; none for an unused id.
 * They last as long as the model. */
const char *felsic_model_token_bytes(const felsic_model *model, int32_t id, size_t *length);
/* Works out an image's tiles and rows without encoding it. */
bool felsic_model_plan_image(const felsic_model *model, const felsic_image *image,
                             felsic_image_plan *plan, felsic_error *error);

/* Loads a PEFT folder of a LoRA or an activated LoRA, for any of this model's requests to name. The
 * model outlives it. */
felsic_adapter *felsic_adapter_open(const felsic_model *model, const char *folder,
                                    felsic_error *error);
void felsic_adapter_free(felsic_adapter *adapter);

/* Renders the model's chat template. `chat` is a JSON list of messages, or an object with that list
 * as "messages" and any of the template's variables: "tools", "documents", "thinking" and the like.
 * A message is {"role", "content"}, with a string or a list of {"type": "text", "text"} and
 * {"type": "image"}; the k-th image part stands for images[k]. An assistant's "tool_calls", with
 * arguments as an object or as JSON text, and the role "tool" are put in the form that the template
 * reads. Users' text cannot spell a control token. */
felsic_prompt *felsic_prompt_chat(const felsic_model *model, const char *chat,
                                  felsic_image *const *images, int image_count,
                                  felsic_error *error);
/* Asks for the text between `prefix` and `suffix`, with the model's fill-in-the-middle tokens. */
felsic_prompt *felsic_prompt_infill(const felsic_model *model, const char *prefix,
                                    size_t prefix_length, const char *suffix, size_t suffix_length,
                                    felsic_error *error);
/* Text with no template, in which every added token is matched and <image> marks each image. */
felsic_prompt *felsic_prompt_raw(const felsic_model *model, const char *text, size_t length,
                                 felsic_image *const *images, int image_count, felsic_error *error);
felsic_prompt *felsic_prompt_from_tokens(const felsic_model *model, const int32_t *ids,
                                         size_t count, felsic_error *error);
/* One id for each row, image rows included. They last as long as the prompt. */
const int32_t *felsic_prompt_tokens(const felsic_prompt *prompt, int *count);
void felsic_prompt_free(felsic_prompt *prompt);

/* Compiles rules that make an answer valid by construction, and that tell its tool calls from its
 * text. docs/structured-output.md has the keywords and limits. Any number of sequences may use it.
 */
felsic_grammar *felsic_grammar_create(const felsic_model *model, const felsic_rules *rules,
                                      felsic_error *error);
void felsic_grammar_free(felsic_grammar *grammar);

/* An engine holds threads and working memory, and outlives its sequences. */
felsic_engine *felsic_engine_create(const felsic_model *model, felsic_error *error);
void felsic_engine_free(felsic_engine *engine);
/* Advances the running sequences together by one forward pass, which may add several tokens to an
 * answer, or by some of an image tile. Returns false, having done nothing, when none is running. A
 * sequence that fails says so in its state. */
bool felsic_engine_step(felsic_engine *engine);

felsic_sequence *felsic_sequence_create(felsic_engine *engine, felsic_error *error);
void felsic_sequence_free(felsic_sequence *sequence);
/* Begins an answer, abandoning any in progress. What the engine has read lately is reused as far
 * as it matches `prompt`, so a chat's next turn costs only its new tokens, and sequences that
 * start on one prompt read it once. `prompt` is borrowed until the answer finishes or is abandoned.
 */
bool felsic_sequence_start(felsic_sequence *sequence, const felsic_prompt *prompt,
                           const felsic_request *request, felsic_error *error);
felsic_state felsic_sequence_state(const felsic_sequence *sequence);

/* Lists the pages of files, of folders and of .jsonl files of requests, in a fixed order and once
 * each. What cannot be read is listed too, and becomes a record with "error". `pages` and `on_file`
 * may be NULL. */
felsic_inputs *felsic_inputs_open(const char *const *paths, int count, const char *pages,
                                  felsic_progress *on_file, void *user, felsic_error *error);
void felsic_inputs_free(felsic_inputs *inputs);
int felsic_inputs_count(const felsic_inputs *inputs);
/* Files in the folders that are no documents. */
int felsic_inputs_passed_over(const felsic_inputs *inputs);
/* One page's work as a JSON object, for free(). Any process that sees the same files can do it. It
 * has "input" and "page"; "first" and "count", of that input's items; and "name", a relative path
 * that no other input has. */
char *felsic_inputs_item(const felsic_inputs *inputs, int index, felsic_error *error);
/* The index of a record's "input" and "page", or -1. */
int felsic_inputs_find(const felsic_inputs *inputs, const char *input, int page);

/* Turns items into the records of docs/batch.md, several at a time: add while there is room, step
 * the engine, take what has finished. It borrows the engine, and any adapter. `options` may be
 * NULL. */
felsic_batch *felsic_batch_create(const felsic_model *model, felsic_engine *engine,
                                  const felsic_batch_options *options, felsic_error *error);
void felsic_batch_free(felsic_batch *batch);
/* How many more items it takes now. */
int felsic_batch_room(const felsic_batch *batch);
/* Renders the page and starts its answer. A page that fails still gives a record. */
bool felsic_batch_add(felsic_batch *batch, const char *item, felsic_error *error);
/* A finished page's record, or NULL if there is none yet: one line of JSON, with no newline, that
 * lasts until the next take. It does not depend on which pages were in flight together. */
const char *felsic_batch_take(felsic_batch *batch);
/* An estimate, in pages, of the work done on those in flight. */
double felsic_batch_progress(const felsic_batch *batch);
/* For resuming: sets `index` to the item that an earlier record settles, or to a FELSIC_RECORD_
 * value. Fails for what is no record, or was made with other options. */
bool felsic_batch_review(const felsic_batch *batch, const felsic_inputs *inputs, const char *record,
                         int *index, felsic_error *error);

/* One input's records as the content of a file, for free(). `format` is "md", "csv" or "json". */
char *felsic_records_export(const char *const *records, int count, const char *format,
                            felsic_error *error);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
