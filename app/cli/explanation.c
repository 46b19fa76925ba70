#include "explanation.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "support.h"

enum { MAP_WIDTH = 64 };

static json_object *member(json_object *object, const char *key) {
    return json_object_object_get(object, key);
}

static double number(json_object *object, const char *key) {
    return json_object_get_double(member(object, key));
}

static const char *text(json_object *object, const char *key) {
    return member(object, key) ? json_object_get_string(member(object, key)) : "?";
}

static size_t length_of(json_object *list) {
    return list ? json_object_array_length(list) : 0;
}

typedef struct {
    char text[32];
} figure;

/* Three significant digits, in steps of 1000. */
static figure scaled(double value, const char *const units[5]) {
    int step = 0;
    for (; value >= 999.5 && step < 4; step++) value /= 1000;
    figure result;
    snprintf(result.text, sizeof result.text, "%.3g%s", value, units[step]);
    return result;
}

static figure in_bytes(double value) {
    return scaled(value, (const char *[]){" B", " kB", " MB", " GB", " TB"});
}

static figure in_words(double value) {
    return scaled(value, (const char *[]){"", " thousand", " million", " billion", " trillion"});
}

/* Starts a line, which the caller ends. */
__attribute__((format(printf, 2, 3))) static void begin(const char *label, const char *format,
                                                        ...) {
    printf("  %-17s", label);
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
}

static void print_stack(const char *label, json_object *stack) {
    if (!member(stack, "layers")) return;
    begin(label, "%s layers, %s wide", text(stack, "layers"), text(stack, "hidden_size"));
    if (member(stack, "intermediate_size")) printf(", MLP %s", text(stack, "intermediate_size"));
    if (member(stack, "heads"))
        printf(", %s heads of %s", text(stack, "heads"), text(stack, "head_dim"));
    if (number(stack, "kv_heads") != number(stack, "heads"))
        printf(" (%s KV)", text(stack, "kv_heads"));
    puts("");
}

static void print_map(const char *map) {
    static const char *const KINDS[] = {
        "A attention", "W sliding window", "L latent attention",
        "M recurrent", "E encoder",        "X decoder with cross-attention",
        "O other"};
    size_t length = strlen(map);
    for (size_t at = 0; at < length; at += MAP_WIDTH)
        begin(at ? "" : "layer map", "%.*s\n", MAP_WIDTH, map + at);
    begin("", "%s", "");
    const char *separator = "";
    for (size_t i = 0; i < COUNT_OF(KINDS); i++) {
        if (!strchr(map, KINDS[i][0]) && !strchr(map, tolower(KINDS[i][0]))) continue;
        printf("%s%s", separator, KINDS[i]);
        separator = ", ";
    }
    puts(strpbrk(map, "awlmexo") ? "; lower case has experts" : "");
}

static void print_numbers(json_object *list) {
    for (size_t i = 0; i < length_of(list); i++)
        printf(i ? " %.4g" : "%.4g", json_object_get_double(json_object_array_get_idx(list, i)));
}

static void print_geometry(json_object *report) {
    json_object *experts = member(report, "experts"), *vision = member(report, "vision");
    json_object *copied = member(report, "tp_degrees_replicating_kv");
    if (!member(report, "layers") && !member(report, "vocab_size")) return;
    puts("\nGeometry");
    print_stack("text model", report);
    if (member(report, "layer_map")) print_map(text(report, "layer_map"));
    if (experts) {
        begin("experts", "%s of width %s", text(experts, "count"),
              text(experts, "intermediate_size"));
        if (member(experts, "shared_intermediate_size"))
            printf(", and a shared MLP of %s", text(experts, "shared_intermediate_size"));
        puts("");
    }
    if (member(report, "vocab_size"))
        begin("vocabulary", "%s, %s\n", text(report, "vocab_size"),
              number(report, "tied_head") ? "tied" : "untied");
    if (member(report, "context")) begin("context", "%s\n", text(report, "context"));
    print_stack("vision tower", vision);
    if (member(vision, "image_size"))
        begin("", "tiles of %s pixels, patches of %s\n", text(vision, "image_size"),
              text(vision, "patch_size"));
    else if (member(vision, "patch_size"))
        begin("", "patches of %s pixels\n", text(vision, "patch_size"));
    if (member(report, "image_rows")) {
        begin("image", "%s rows", text(report, "image_rows"));
        if (member(report, "image_grid_rows"))
            printf(", from a grid %s down and %s across", text(report, "image_grid_rows"),
                   text(report, "image_grid_columns"));
        printf("; %s tile%s in all\n", text(report, "image_tiles"),
               number(report, "image_tiles") == 1 ? "" : "s");
    }
    if (!member(report, "heads")) return;
    begin("--tp degrees", "%s", "");
    print_numbers(member(report, "tp_degrees"));
    if (length_of(copied)) printf("; with KV heads replicated, ");
    print_numbers(copied);
    puts("");
}

/* The rows come a precision at a time, each with the same contexts. */
static void print_memory(json_object *rows) {
    if (!length_of(rows)) return;
    const char *first = text(json_object_array_get_idx(rows, 0), "precision");
    size_t contexts = 0;
    begin("memory", "%9s", "weights");
    for (; contexts < length_of(rows); contexts++) {
        json_object *row = json_object_array_get_idx(rows, contexts);
        if (strcmp(text(row, "precision"), first) != 0) break;
        printf("  %6s tokens", text(row, "context"));
    }
    for (size_t i = 0; contexts && i < length_of(rows); i++) {
        json_object *row = json_object_array_get_idx(rows, i);
        figure weights = in_bytes(number(row, "weight_bytes")),
               total = in_bytes(number(row, "total_bytes"));
        if (i % contexts == 0) printf("\n    %-15s%9s", text(row, "precision"), weights.text);
        printf("%15s", total.text);
    }
    puts("");
}

static void print_figure(const char *label, json_object *object, const char *key,
                         figure convert(double), const char *rest) {
    figure value = convert(number(object, key));
    if (member(object, key)) begin(label, "%s%s\n", value.text, rest);
}

static void print_size(json_object *report) {
    if (!member(report, "parameters") && !member(report, "stored_values")) return;
    bool estimated = json_object_get_boolean(member(report, "estimated"));
    puts(estimated ? "\nSize, estimated" : "\nSize");
    char exact[48];
    snprintf(exact, sizeof exact, " (%s)", text(report, "parameters"));
    print_figure("parameters", report, "parameters", in_words, estimated ? "" : exact);
    if (member(report, "experts"))
        print_figure("", report, "active_parameters", in_words, " active for a token");
    print_figure("", member(report, "vision"), "parameters", in_words, " for vision");
    print_figure("", report, "stored_values", in_words, " values in the files");
    print_figure("KV cache", report, "kv_bytes_per_token", in_bytes, " a token at 16 bits");
    print_figure("Mamba state", report, "state_bytes", in_bytes, " a sequence");
    print_figure("operations", report, "operations_per_token", in_words, " a token in matmuls");
    print_figure("", report, "attention_operations_per_token", in_words,
                 " more in attention at the end of the context");
    print_memory(member(report, "memory"));
}

/* Of the statistics, the pair that turns a model's output into an action. */
static void print_statistics(json_object *entry) {
    static const char *const PAIRS[][2] = {{"mean", "std"}, {"q01", "q99"}};
    printf("  %s\n", text(entry, "name"));
    for (int i = 0; i < 2; i++) {
        const char *key = PAIRS[member(entry, "q01") != NULL][i];
        printf("    %-15s", key);
        print_numbers(member(entry, key));
        puts("");
    }
}

static void print_section(const char *title, json_object *section) {
    if (!section) return;
    printf("\n%s\n", title);
    json_object_object_foreach(section, key, value) {
        if (json_object_is_type(value, json_type_double))
            begin(key, "%g\n", json_object_get_double(value));
        else if (!json_object_is_type(value, json_type_array))
            begin(key, "%s\n", text(section, key));
    }
}

void print_explanation(json_object *report) {
    json_object *findings = member(report, "findings");
    json_object *statistics = member(member(report, "actions"), "statistics");
    printf("%s: felsic %s this model.\n",
           member(report, "model_type") ? text(report, "model_type") : "no model_type",
           number(report, "runnable") ? "runs" : "cannot run");
    print_geometry(report);
    print_size(report);
    print_section("Actions", member(report, "actions"));
    for (size_t i = 0; i < length_of(statistics); i++)
        print_statistics(json_object_array_get_idx(statistics, i));
    print_section("Checklist", member(report, "checklist"));
    puts(length_of(findings) ? "\nFindings" : "\nNo findings.");
    for (size_t i = 0; i < length_of(findings); i++)
        printf("  %s\n", json_object_get_string(json_object_array_get_idx(findings, i)));
}
