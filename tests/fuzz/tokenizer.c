/* Loads a tokenizer, encodes a text with it, and decodes that again. */
#include "text/tokenizer.h"

#include "parts.h"
#include "text/characters.h"
#include "text/stream.h"

static void decode(const felsic_tokenizer *tokenizer, const int32_t *ids, size_t count) {
    felsic_error error;
    text_stream stream = {0};
    require(text_stream_reset(&stream, (const char *[]){"ab", "é "}, 2, &error));
    for (size_t i = 0; i < count; i++) {
        require(ids[i] >= 0 && ids[i] < tokenizer_size(tokenizer));
        token_piece piece = (i ? tokenizer_piece : tokenizer_opening_piece)(tokenizer, ids[i]);
        require(text_stream_push(&stream, piece.bytes, piece.length, &error));
    }
    require(text_stream_finish(&stream, &error));
    require(characters_valid_length(stream.text.data, stream.ready) == stream.ready);
    text_stream_free(&stream);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const FILES[] = {
        "tokenizer.json",    "tokenizer_config.json", "special_tokens_map.json",
        "added_tokens.json", "config.json",           NULL};
    felsic_error error = {0};
    felsic_tokenizer *tokenizer = tokenizer_load(parts_as_files(data, size, FILES), &error);
    if (!tokenizer) require_message(&error);
    size_t length;
    char *text = part_copy(data, size, "text", &length), *flags = malloc(length + 1);
    require(flags);
    for (size_t i = 0; i < length; i++) flags[i] = (char)(i / 16 % 2);
    for (int pass = 0; tokenizer && text && pass < 2; pass++) {
        buffer ids = {0};
        tokenizer_input input = {text, length, pass ? flags : NULL, pass};
        tokenizer_lacks_bos(tokenizer, text, length);
        if (tokenizer_encode(tokenizer, &input, &ids, &error))
            decode(tokenizer, (const int32_t *)ids.data, ids.length / sizeof(int32_t));
        else
            require_message(&error);
        buffer_free(&ids);
    }
    free(text), free(flags);
    tokenizer_free(tokenizer);
    return 0;
}
