/* The members that the commands which write share. A fault is EUSAGE, in the words of the program's
 * flags. A member that is null counts as missing. */
#pragma once

#include "core/media/encoder.h"
#include "core/pack/index_writer.h"
#include "fs/lib/run.h"

/* Whether a member is there, and not false. */
bool writing_is_given(const struct run *run, const char *key);

/* A number may come as such, or as the text that a person typed, which an error then quotes. So
 * both are read as text. */
struct typed_value {
    const char *text; /* NULL if it is missing; it may point to `digits` */
    char digits[32];
};
bool writing_as_typed(const json_t *value, const char *key, struct typed_value *out,
                      struct error *err);
bool writing_get_typed(const struct run *run, const char *key, struct typed_value *out,
                       struct error *err);

/* An array with at least one item, of any types; or NULL if it is missing. */
bool writing_get_list(const struct run *run, const char *key, const json_t **out,
                      struct error *err);

/* `inputs`, which must be there. An item that is no string gives NULL. The caller frees the array,
 * but not the names. */
const char **writing_get_inputs(const struct run *run, size_t *count, struct error *err);
/* `output`, which must be there, and `force` */
bool writing_get_output(const struct run *run, const char **output, bool *force, struct error *err);
/* `index` and `compression` */
bool writing_get_index(const struct run *run, enum index_format *format, struct error *err);
/* `codec`, `gop` and `crf`. Without the first, the codec is AV_CODEC_ID_NONE. */
bool writing_get_encoding(const struct run *run, struct encoding *encoding, struct error *err);

/* For an event's member: the number, or null. */
json_t *writing_number_if(bool known, int64_t number);
/* Like run_emit, for what has happened for good: a lost event must not make that a failure. */
void writing_emit_after_commit(struct run *run, const char *name, json_t *event);
