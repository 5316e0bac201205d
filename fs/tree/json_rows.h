/* Rows as JSON, whatever holds the rows: `77.json`, and with a line a row `100-164.jsonl`,
 * `100-.jsonl` and `5,900,31.jsonl`. A lookup writes the rows to learn the size. A long file is
 * kept in the cache, in blocks that are written again when they are missed. */
#pragma once

#include "fs/tree/node.h"

/* Appends an object and a newline for each of `rows`, which isn't empty, and always the same bytes.
 * `directory` is the file's parent. A row that doesn't exist is ENOENT, and the message names it.
 * It runs on several threads at once. What is cached, it writes even after the request's deadline.
 */
typedef bool json_rows_writer(struct request *req, struct node *directory, struct range rows,
                              struct buffer *out);

struct json_rows {
    json_rows_writer *write;
    int64_t end; /* no row has this number, or a higher one */
    bool remote; /* rows that aren't cached are worth a thread each */
};

/* Whether a name in `rows/` is for json_rows_lookup, which may yet find it wrong. */
bool json_rows_is_name(const char *name);
/* The node of the slot's name, which may be long. */
struct node *json_rows_lookup(struct request *req, struct node_slot slot,
                              const struct json_rows *table);
/* A file of any name with these rows, which may be none. */
struct node *json_rows_node(struct request *req, struct node_slot slot,
                            const struct json_rows *table, struct range rows);
