/* Reads Avro container files, by the schema that each carries. For one thread at a time. */
#pragma once

#include "core/base/buffer.h"
#include "core/records/avro_value.h"

struct avro_file {
    const char *schema; /* as stored */
    const char *codec;  /* "null", "deflate", "snappy" or "zstandard" */
    const struct avro_type *type;
    /* The reader's own: */
    struct arena arena;
    struct cursor rest, block, sync;
    struct buffer inflated;
    int64_t records_left, allowance;
};

/* Reads the header. `bytes` must outlive the last avro_next. Close it after a failure too. */
bool avro_open(struct avro_file *file, struct cursor bytes, struct error *err);
/* Sets `*record` to NULL at the end. Values live in `arena`, and their types in `file`. */
bool avro_next(struct avro_file *file, struct arena *arena, struct avro_value **record,
               struct error *err);
void avro_close(struct avro_file *file);
