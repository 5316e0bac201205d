/* Thrift's compact protocol, in which Parquet's footers and page headers are written. What is
 * malformed makes the cursor fail. No allocation. */
#pragma once

#include "core/base/cursor.h"

/* An unsigned LEB128 number. */
uint64_t thrift_varint(struct cursor *in);

/* Start each struct with zeros. */
struct thrift_field {
    int64_t id;
    unsigned type;
};

/* Reads the header of a struct's next field, whose value the caller then reads or skips. False at
 * the struct's end. */
bool thrift_next(struct cursor *in, struct thrift_field *field);
void thrift_skip(struct cursor *in, const struct thrift_field *field);
/* The value of an integer or a boolean. */
int64_t thrift_number(struct cursor *in, const struct thrift_field *field);
/* Enters a list of structs, and counts them. They are no more than the bytes that remain. */
size_t thrift_structs(struct cursor *in, const struct thrift_field *field);
/* Whether the value is a struct, whose fields then come next. */
bool thrift_is_struct(const struct thrift_field *field);

/* A whole struct, with the fields by their ids. Those of higher ids are skipped. */
enum { THRIFT_IDS = 32 };
struct thrift_record {
    uint32_t numbers, binaries, structs; /* a bit for each id */
    int64_t first_id;                    /* which tells what a union holds; 0 without fields */
    union {
        int64_t number;
        struct cursor bytes;
    } values[THRIFT_IDS];
};

void thrift_read(struct cursor *in, struct thrift_record *out);

/* For these, a field of another type is absent. */
int64_t thrift_get_number(const struct thrift_record *record, unsigned id, int64_t otherwise);
/* A failed cursor if it is absent. */
struct cursor thrift_get_binary(const struct thrift_record *record, unsigned id);
/* A record without fields if it is absent. */
void thrift_get_struct(const struct thrift_record *record, int64_t id, struct thrift_record *out);
