/* What a model is called: on the hub, by Ollama and by LM Studio. */
#ifndef FELSIC_SERVER_NAMES_H
#define FELSIC_SERVER_NAMES_H

/* The id that clients see for a folder or a hub id. It needs no quoting in a log or a label.
 * Release it with free(). */
char *model_id_for(const char *source);
/* Likewise for a name that the user chose. */
char *model_id_from(const char *name);

enum { ALL_WORDS_SAID = 2 };

/* Negative if `name` cannot mean the model `id`. Otherwise, the smaller, the better it fits. */
int name_distance(const char *name, const char *id);

#endif
