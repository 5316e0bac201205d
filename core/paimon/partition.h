/* The directory of a partition and a bucket, spelled as Paimon spells it. */
#pragma once

#include "core/paimon/binary_row.h"
#include "core/paimon/schema.h"

/* Appends one value, not yet escaped; nothing for NULL. `type` is as in a schema, and `legacy` is
 * the option `partition.legacy-name`. */
bool partition_put_value(const struct binary_row *row, size_t field, const char *type, bool legacy,
                         struct buffer *out, struct error *err);

/* The same as JSON, in the forms of json_text.h. */
bool partition_put_json(const struct binary_row *row, size_t field, const char *type,
                        struct buffer *out, struct error *err);

/* Appends the way from the table's root, such as "site=a%2Fb/bucket-0". It stays in the table. */
bool partition_directory(const struct schema *schema, struct cursor partition, int64_t bucket,
                         struct buffer *out, struct error *err);
