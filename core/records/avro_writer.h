/* Writes Avro container files in memory. For one thread at a time. */
#pragma once

#include "core/records/avro.h"

/* All zeros can be freed. */
struct avro_writer {
    const struct avro_type *type; /* of a record of the file */
    struct buffer out;            /* the file, once it is finished */
    /* The writer's own: */
    struct arena arena;
    struct buffer block;
    int64_t block_records;
    enum { AVRO_STORED, AVRO_DEFLATE, AVRO_ZSTANDARD } codec;
    uint64_t sync[2];
};

/* `schema` is JSON text. For a `codec` of "snappy" it writes deflate, which every reader knows. */
bool avro_writer_open(struct avro_writer *writer, const char *schema, const char *codec,
                      struct error *err);
/* The record may be of another schema: fields go by name, and one that it lacks is null. A value
 * that the writer's schema has no place for is EREFUSED, so none is lost. After a failure the
 * writer can only be freed. */
bool avro_writer_add(struct avro_writer *writer, const struct avro_value *record,
                     struct error *err);
bool avro_writer_finish(struct avro_writer *writer, struct error *err);
void avro_writer_free(struct avro_writer *writer);

/* A schema with the fields of both, in which those that only one has may be null. The caller frees
 * the text. */
char *avro_join_schemas(const char *one, const char *other, struct error *err);
