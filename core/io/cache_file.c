#include "core/io/cache_file.h"

#include "core/base/text.h"
#include "core/io/files.h"

#include <libdeflate.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BLOCK = 16384, CRC_SIZE = 4, TRAILER_SIZE = 8, BATCH = 64 };

static struct range block_range(int64_t size, int64_t block)
{
    return (struct range){block * BLOCK, min64((block + 1) * BLOCK, size)};
}

static uint32_t checksum(struct digest key, int64_t size, int64_t block, const uint8_t *bytes)
{
    uint64_t place[] = {key.words[0], key.words[1], (uint64_t)size, (uint64_t)block};
    uint32_t crc = libdeflate_crc32(0, place, sizeof place);
    return libdeflate_crc32(crc, bytes, (size_t)range_length(block_range(size, block)));
}

bool entry_seal(int file, struct digest key, const void *content, struct error *err)
{
    int64_t size = lseek(file, 0, SEEK_END);
    bool ok = size >= 0 || error_errno(err, errno);
    struct buffer seal = {0};
    uint8_t copy[BLOCK];
    for (int64_t block = 0; ok && block * BLOCK < size; block++) {
        const uint8_t *bytes = content ? (const uint8_t *)content + block * BLOCK : copy;
        ok = content || file_read(file, block_range(size, block), copy, err);
        if (ok)
            buffer_put_le(&seal, checksum(key, size, block, bytes), CRC_SIZE);
    }
    buffer_put_le(&seal, (uint64_t)size, TRAILER_SIZE);
    ok = ok && buffer_check(&seal, err) && file_write(file, seal.data, seal.size, err);
    buffer_free(&seal);
    return ok;
}

static bool fail_damaged(const struct entry *entry, struct error *err)
{
    /* By now the name may be that of a sound successor. */
    struct stat own, named;
    if (entry->path && fstat(entry->file, &own) == 0 && lstat(entry->path, &named) == 0 &&
        own.st_ino == named.st_ino)
        unlink(entry->path);
    return error_set(err, EIO, "a file in the cache directory was damaged, and has been removed");
}

static bool read_size(struct entry *entry, struct error *err)
{
    uint8_t trailer[TRAILER_SIZE];
    int64_t end = lseek(entry->file, 0, SEEK_END);
    if (end < TRAILER_SIZE ||
        !file_read(entry->file, (struct range){end - TRAILER_SIZE, end}, trailer, err))
        return false;
    int64_t size = cursor_le64(&(struct cursor){trailer, sizeof trailer});
    entry->size = size;
    return size >= 0 && size < end &&
           size + divide_up(size, BLOCK) * CRC_SIZE + TRAILER_SIZE == end;
}

struct entry *entry_open(int file, struct digest key, const char *path, struct error *err)
{
    struct entry *entry = allocate(1, sizeof *entry, err);
    if (!entry) {
        close(file);
        return NULL;
    }
    *entry = (struct entry){.file = file, .key = key};
    if ((!path || (entry->path = text_copy(path, err))) &&
        (read_size(entry, err) || fail_damaged(entry, err)))
        return entry;
    entry_close(entry);
    return NULL;
}

void entry_close(struct entry *entry)
{
    if (!entry)
        return;
    close(entry->file);
    free(entry->path);
    free(entry);
}

/* Reads and checks `count` blocks, at most BATCH. */
static bool read_blocks(const struct entry *entry, int64_t first, int64_t count, uint8_t *out,
                        struct error *err)
{
    uint8_t stored[BATCH * CRC_SIZE];
    struct range bytes = {first * BLOCK, block_range(entry->size, first + count - 1).end};
    struct range crcs = {entry->size + first * CRC_SIZE, entry->size + (first + count) * CRC_SIZE};
    if (!file_read(entry->file, bytes, out, err) || !file_read(entry->file, crcs, stored, err))
        return fail_damaged(entry, err);
    struct cursor in = cursor_of(stored, (size_t)range_length(crcs));
    for (int64_t i = 0; i < count; i++)
        if (cursor_le32(&in) != checksum(entry->key, entry->size, first + i, out + i * BLOCK))
            return fail_damaged(entry, err);
    return true;
}

bool entry_check(const struct entry *entry, struct error *err)
{
    uint8_t bytes[4 * BLOCK];
    for (int64_t block = 0, count = divide_up(entry->size, BLOCK); block < count; block += 4)
        if (!read_blocks(entry, block, min64(count - block, 4), bytes, err))
            return false;
    return true;
}

/* The last block that was read in part: the next piece often starts in it. */
struct spare {
    int64_t block;
    uint8_t bytes[BLOCK];
};

static bool read_piece(const struct entry *entry, const struct piece *piece, struct spare *spare,
                       struct error *err)
{
    struct range range = piece->range;
    for (int64_t at = range.start, size; at < range.end; at += size) {
        uint8_t *out = (uint8_t *)piece->out + (at - range.start);
        int64_t block = at / BLOCK, whole = at % BLOCK ? 0 : min64((range.end - at) / BLOCK, BATCH);
        if (whole) {
            size = whole * BLOCK;
            if (!read_blocks(entry, block, whole, out, err))
                return false;
            continue;
        }
        if (spare->block != block && !read_blocks(entry, block, 1, spare->bytes, err))
            return false;
        spare->block = block;
        size = min64(range.end, (block + 1) * BLOCK) - at;
        memcpy(out, spare->bytes + at % BLOCK, (size_t)size);
    }
    return true;
}

bool entry_gather(const struct entry *entry, const struct piece *pieces, size_t count,
                  struct error *err)
{
    struct spare spare;
    spare.block = -1;
    for (size_t i = 0; i < count; i++)
        if (!read_piece(entry, &pieces[i], &spare, err))
            return false;
    return true;
}

bool entry_read(const struct entry *entry, struct range range, void *out, struct error *err)
{
    return entry_gather(entry, &(struct piece){range, out}, 1, err);
}
