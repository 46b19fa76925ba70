/* Tables, from the forms in which models write them. */
#ifndef FELSIC_API_BATCH_TABLE_H
#define FELSIC_API_BATCH_TABLE_H

#include "api/batch/markup.h"
#include "base/buffer.h"

/* Text in which each cell and each row is ended by one of these. An empty row parts two tables. */
typedef buffer table;
#define CELL_END "\x1f"
#define ROW_END "\x1e"

/* Trims the text. */
void table_add_cell(table *self, passage text);
void table_end_row(table *self);

void table_read_otsl(table *self, passage text);
/* OTSL, HTML, Markdown or CSV, with or without words around it. */
void table_read(table *self, passage text);

/* No cell can become a spreadsheet's formula, and numbers stay numbers. */
void table_write_csv(const table *self, buffer *csv);

#endif
