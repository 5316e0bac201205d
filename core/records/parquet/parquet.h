/* Reads values of a Parquet file, by row and column. It fetches only the row groups and columns
 * that are asked for. Footers and decoded pages are shared through the cache, so a reader is cheap:
 * make one for each piece of work. A reader belongs to one thread, and holds a page of each column
 * that it has read. Errors name the file, and the column; what we don't read is EREFUSED by name,
 * and only for those who ask for that column. */
#pragma once

#include "core/io/source.h"
#include "core/records/parquet/schema.h"

/* Opens the source too, and retains it. A cold remote file takes one request, or two if its footer
 * is larger than SOURCE_EDGE_SIZE. */
struct parquet *parquet_open(struct request *req, struct source *source);
/* Takes NULL too. */
void parquet_close(struct parquet *reader);

int64_t parquet_row_count(const struct parquet *reader);
/* A struct whose members are the columns. It lives as long as the reader. */
const struct parquet_field *parquet_root(const struct parquet *reader);
/* NULL if there is none of that name. */
const struct parquet_field *parquet_column(const struct parquet *reader, const char *name);

/* These say what is going to be read, and take no I/O. A read that misses the cache then fetches
 * the chosen fields at once, near ones in one request, for its row group and for those of the
 * expected rows that follow. */
void parquet_choose(struct parquet *reader, const struct parquet_field *field);
void parquet_expect(struct parquet *reader, struct range rows);

/* In the rest, rows count from the file's start, and one that it lacks is EDAMAGED. What is cached
 * is read even after the request's deadline. */

/* These take a column, or a member of a struct that is in no list. A null, or a field of another
 * type, is EDAMAGED. A list of one value counts as that value, and an integer as a real. */
bool parquet_integer(struct request *req, struct parquet *reader, const struct parquet_field *field,
                     int64_t row, int64_t *out);
bool parquet_real(struct request *req, struct parquet *reader, const struct parquet_field *field,
                  int64_t row, double *out);
/* A string or bytes, which last until the field is next read. A null gives a failed cursor. */
bool parquet_bytes(struct request *req, struct parquet *reader, const struct parquet_field *field,
                   int64_t row, struct cursor *out);

/* Appends the value as JSON, whatever its type; value.h has the forms. A map is an object. */
bool parquet_put_value(struct request *req, struct parquet *reader,
                       const struct parquet_field *field, int64_t row, struct buffer *out);
/* Appends `"name":value` for each chosen column, in the file's order, with commas between. The
 * caller writes the braces, and any members of its own. */
bool parquet_put_members(struct request *req, struct parquet *reader, int64_t row,
                         struct buffer *out);
