/* An answer to "convert this page" as Markdown. */
#ifndef FELSIC_API_BATCH_MARKDOWN_H
#define FELSIC_API_BATCH_MARKDOWN_H

#include "api/batch/markup.h"
#include "base/buffer.h"

/* The page's own text does not become markup. */
void markdown_from_doctags(passage text, buffer *markdown);
/* Without a fence or <doc> tags around the whole of it. */
passage markdown_unwrapped(passage text);

#endif
