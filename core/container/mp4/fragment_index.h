/* Where a fragmented file's sidx or mfra says that its fragments start. These are only places worth
 * trying: a reader confirms each by the boxes before it, so a damaged index is no error. No I/O.
 * All zeros is an empty one. */
#pragma once

#include "core/base/buffer.h"
#include "core/base/numbers.h"

enum { MFRO_SIZE = 16 };

struct fragment_index {
    int64_t *starts; /* in any order, until fragment_index_sort */
    size_t count, capacity;
    int64_t *nested; /* where the sidx boxes start that these refer to */
    size_t nested_count, nested_capacity;
    int64_t end; /* of the last bytes that an sidx describes */
};

/* Both take the box's body. `box_end` is where the sidx ends in the file. */
bool fragment_index_add_sidx(struct fragment_index *index, struct cursor sidx, int64_t box_end,
                             struct error *err);
bool fragment_index_add_mfra(struct fragment_index *index, struct cursor mfra, struct error *err);
bool fragment_index_add(struct fragment_index *index, int64_t start, struct error *err);
bool fragment_index_merge(struct fragment_index *index, const struct fragment_index *more,
                          struct error *err);

/* The size of the mfra that ends a file with these last MFRO_SIZE bytes, or 0. */
int64_t fragment_index_mfra_size(struct cursor tail);

/* Leaves the starts that lie `within`, in order and each once. */
void fragment_index_sort(struct fragment_index *index, struct range within);
void fragment_index_free(struct fragment_index *index);
