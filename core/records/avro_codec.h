/* Undoes the compression of an Avro block. */
#pragma once

#include "core/base/buffer.h"

struct avro_codec {
    const char *name;
    /* Appends to an empty buffer. NULL for the codec "null". */
    bool (*inflate)(struct cursor in, struct buffer *out, struct error *err);
};

/* NULL for one that we don't have. */
const struct avro_codec *avro_codec_named(const char *name);
