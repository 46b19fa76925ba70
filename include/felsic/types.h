/* The plain data that felsic.h passes in and out. Every layer of the library may use it. */
#ifndef FELSIC_TYPES_H
#define FELSIC_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    FELSIC_OK,
    FELSIC_BAD_INPUT,   /* a malformed file or argument */
    FELSIC_UNSUPPORTED, /* well formed, but not something that felsic computes */
    FELSIC_TOO_LARGE,   /* past the context or another stated limit */
    FELSIC_NO_MEMORY,
    FELSIC_IO,
    FELSIC_NOT_FINITE, /* the weights or the logits hold a NaN or an infinity */
} felsic_status;

/* Filled by a call that fails. The message is one line that names the file, key or tensor. */
typedef struct {
    felsic_status status;
    char message[1024];
} felsic_error;

typedef enum { FELSIC_Q8, FELSIC_BF16, FELSIC_F32, FELSIC_Q4 } felsic_precision;

/* Called on the caller's thread while a long call works. */
typedef void felsic_progress(void *user, uint64_t done, uint64_t total);

/* All zeros gives the defaults. */
typedef struct {
    felsic_precision precision;
    const char *cpu; /* "portable", "avx2", "avxvnni", "avx512" or "neon"; NULL for the best */
    int threads;     /* 0 for as many as affinity and the cgroup quota allow */
    int context;     /* a limit on a sequence's tokens, below the model's own; 0 for none */
    int batch_rows;  /* rows in one forward pass; 0 for 512. Results do not depend on it */
    int kv_bits;     /* 8 or 16; 0 for the precision's own. f32 always keeps 32 */
    felsic_progress *on_packing; /* counts bytes; not called when the cache has the weights */
    void *user;
    uint64_t prefix_bytes; /* an engine's budget for what it keeps of past requests; 0 for 1 GiB */
    /* How long a step should take at most, so that the caller can cancel or add work promptly. With
     * 0, steps are short only while an answer waits on them; with a negative number, never. */
    double step_seconds;
} felsic_options;

typedef struct {
    float temperature;        /* 0 is greedy */
    int top_k;                /* 0 is off */
    float top_p;              /* 1 is off */
    float min_p;              /* 0 is off */
    float repetition_penalty; /* as in transformers, over prompt and answer; 1 is off */
    float presence_penalty;   /* as in the OpenAI API, over the answer; 0 is off */
    float frequency_penalty;  /* likewise */
    uint64_t seed;
} felsic_sampling;

typedef struct {
    int32_t token;
    float value;
} felsic_token_value;

enum { FELSIC_MAX_TOP_LOGPROBS = 20 };

typedef enum { FELSIC_TOOLS_AUTO, FELSIC_TOOLS_NONE, FELSIC_TOOLS_REQUIRED } felsic_tool_choice;

/* What an answer may be. With both a schema and tools, it is either calls or that JSON. */
typedef struct {
    const char *schema; /* a JSON Schema for the text, or NULL for free text */
    const char *tools;  /* the JSON list that the prompt was given, or NULL */
    felsic_tool_choice tool_choice;
    const char *tool_name; /* NULL, or the one tool that must be called, once */
    bool single_call;      /* at most one call in an answer */
} felsic_rules;

typedef struct felsic_grammar felsic_grammar;
typedef struct felsic_adapter felsic_adapter;

typedef struct {
    felsic_sampling sampling;
    int max_tokens; /* negative for as many as the context holds; 0 only reads the prompt */
    const char *const *stop; /* free text ends before the first of these strings */
    int stop_count;
    bool ignore_eos;
    bool keep_special_tokens; /* writes special tokens, such as DocTags, into the text */
    bool prompt_logits;       /* reports the logits of every prompt row, and so reuses no prefix */
    /* These two change only the time taken. */
    bool no_speculation;
    bool no_reuse;                        /* neither uses nor leaves prefixes and encoded images */
    const felsic_token_value *logit_bias; /* added to these tokens' logits */
    int logit_bias_count;
    bool logprobs;    /* reports each token's log-probability, before any bias or penalty */
    int top_logprobs; /* and so many of the likeliest tokens at each place */
    const felsic_grammar *grammar; /* or NULL; borrowed as the prompt is */
    bool split_thinking;           /* keeps reasoning out of the text; a grammar implies it */
    const felsic_adapter *adapter; /* or NULL; borrowed as the prompt is */
} felsic_request;

typedef enum {
    FELSIC_RUNNING,
    FELSIC_STOPPED, /* an end token, a stop string or the end of the grammar */
    FELSIC_LENGTH,  /* max_tokens or the end of the context */
    FELSIC_FAILED,
} felsic_finish;

typedef enum { FELSIC_VISION, FELSIC_PREFILL, FELSIC_DECODE, FELSIC_STAGE_COUNT } felsic_stage;

typedef enum {
    FELSIC_MATMUL,    /* with its bias, activation and residual */
    FELSIC_QUANTIZE,  /* a matmul's input, with its norm */
    FELSIC_ATTENTION, /* and Mamba's convolution, scan and gate */
    FELSIC_KV_WRITE,  /* with RoPE */
    FELSIC_OTHER,
    FELSIC_OPERATION_COUNT,
} felsic_operation;

typedef struct {
    double seconds;
    double operations; /* two for each multiply-add */
} felsic_cost;

/* A call appears once its name is whole. Its arguments then only grow, and are whole UTF-8. */
typedef struct {
    const char *name;
    const char *arguments; /* the text of a JSON object, whatever the model's own format */
    size_t arguments_length;
    bool complete; /* false for the last call while it is written, or if the answer was cut */
} felsic_tool_call;

/* Where a sequence stands. The pointers last until the next step, start or free. */
typedef struct {
    felsic_finish finish;
    const felsic_error *error;  /* the cause, when failed */
    int tiles_done, tile_count; /* without images that an earlier request had encoded */
    int prompt_done, prompt_tokens;
    int prompt_reused;     /* of prompt_done, tokens that an earlier request had read */
    const int32_t *tokens; /* the answer so far, with its end token */
    int token_count;
    int drafted, drafts_kept; /* tokens guessed ahead, and those that saved a step */
    const char *text;         /* the answer so far: it only grows, and is always whole UTF-8 */
    size_t text_length;
    const float *logits; /* [logit_rows, vocab_size] from the last step */
    int logit_rows;
    int logit_position; /* the position of their first row */
    /* Of the steps that it took part in, whole. */
    double seconds[FELSIC_STAGE_COUNT];
    felsic_cost costs[FELSIC_STAGE_COUNT][FELSIC_OPERATION_COUNT];
    const float *logprobs;                  /* [token_count], if asked for */
    const felsic_token_value *top_logprobs; /* [token_count, top_logprobs], likeliest first */
    const char *thinking;                   /* with split_thinking; it grows as the text does */
    size_t thinking_length;
    const felsic_tool_call *calls; /* under a grammar with tools; they are not in the text */
    int call_count;
    bool has_end_token; /* the last of `tokens` is an end token, which is no part of the text */
    int adapted_from;   /* the first position with the adapter; -1 if it has none, or is not invoked
                         */
} felsic_state;

typedef struct {
    const char *model_type;
    const char *cpu; /* the kernel path in use */
    int threads;
    int vocab_size;
    int context;
    int32_t image_token;   /* the id of an image row; negative for a text model */
    uint64_t weight_bytes; /* packed, in all */
    uint64_t decode_bytes; /* packed weights that one decode step reads */
    uint64_t kv_bytes_per_token;
    felsic_request defaults; /* greedy, unless generation_config.json says otherwise */
    bool has_chat, has_tools, has_thinking, has_infill; /* what its template and tokenizer offer */
    uint64_t state_bytes; /* of Mamba layers, for a sequence of any length */
} felsic_info;

/* How an image is laid on its grid. The last two keep its shape, and centre it. */
typedef enum { FELSIC_STRETCHED, FELSIC_PADDED, FELSIC_CROPPED } felsic_image_fit;

/* How a model reads an image. */
typedef struct {
    int width, height;           /* of the image, upright */
    int grid_columns, grid_rows; /* of tiles, without the overview */
    int tile_count;              /* with the overview */
    int tile_size;               /* in pixels */
    int rows;                    /* that the tower adds to a prompt */
    felsic_image_fit fit;
} felsic_image_plan;

/* What a batch asks of each page. All zeros converts pages to Markdown. */
typedef struct {
    const char *task;   /* "describe", "markdown", "table" or "chart" */
    const char *prompt; /* in place of a task */
    const char *system;
    const char *schema; /* the text of a JSON Schema: the fields to extract. Not with a task */
    /* NULL for the model's defaults. A negative max_tokens means 4096. */
    const felsic_request *request;
    int parallel;    /* pages in flight; 0 for 8, or fewer if memory is short */
    bool keep_loops; /* lets an answer that repeats itself run to its cap */
} felsic_batch_options;

/* Of a record from an earlier run. */
enum {
    FELSIC_RECORD_OTHER = -1, /* its page is not among these inputs */
    FELSIC_RECORD_STALE = -2, /* it failed, its source has changed, or the cap is now higher */
};

/* What felsic_inspect is asked. All zeros gives the defaults. */
typedef struct {
    int context; /* for memory and attention; 0 for the model's own, and two shorter ones */
    int tp;      /* a tensor-parallel degree to check */
    int image_width, image_height;    /* of an image whose rows to count */
    const struct felsic_image *image; /* or the image itself */
    const char *weights; /* the folder of the safetensors files, if it is another; "" for none */
} felsic_inspection;

#endif
