#include "core/io/cache_file.h"

#include "core/base/text.h"
#include "core/io/files.h"

#include <assert.h>
#include <libdeflate.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BLOCK = 16384, CRC_SIZE = 4, TRAILER_SIZE = 8, BATCH = 64 };
/* A source holds a descriptor. At this share of the budget each, their number is bounded too. */
enum { MOST_SOURCES = 512 };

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

static bool make_seal(int descriptor, struct digest key, const uint8_t *content,
                      struct buffer *seal, struct error *err)
{
    int64_t size = lseek(descriptor, 0, SEEK_END);
    if (size < 0)
        return error_errno(err, errno);
    uint8_t copy[BLOCK];
    for (int64_t block = 0; block * BLOCK < size; block++) {
        const uint8_t *bytes = copy;
        if (content)
            bytes = content + block * BLOCK;
        else if (!file_read(descriptor, block_range(size, block), copy, err))
            return false;
        buffer_put_le(seal, checksum(key, size, block, bytes), CRC_SIZE);
    }
    buffer_put_le(seal, (uint64_t)size, TRAILER_SIZE);
    return buffer_check(seal, err);
}

bool cache_file_seal(int descriptor, struct digest key, const void *content, struct error *err)
{
    struct buffer seal = {0};
    bool ok = make_seal(descriptor, key, content, &seal, err);
    if (ok)
        ok = file_write(descriptor, seal.data, seal.size, err);
    buffer_free(&seal);
    return ok;
}

/* By now the name may be that of a sound successor. */
static bool has_its_name(const struct cache_file *file)
{
    struct stat own, named;
    if (!file->path)
        return false;
    if (fstat(file->descriptor, &own) != 0)
        return false;
    if (lstat(file->path, &named) != 0)
        return false;
    return own.st_ino == named.st_ino;
}

static bool fail_damaged(const struct cache_file *file, struct error *err)
{
    if (has_its_name(file))
        unlink(file->path);
    return error_set(err, EIO, "a file in the cache directory was damaged, and has been removed");
}

static bool read_size(struct cache_file *file, struct error *err)
{
    uint8_t trailer[TRAILER_SIZE];
    int64_t end = lseek(file->descriptor, 0, SEEK_END);
    if (end < TRAILER_SIZE)
        return fail_damaged(file, err);
    if (!file_read(file->descriptor, (struct range){end - TRAILER_SIZE, end}, trailer, err))
        return fail_damaged(file, err);
    struct cursor in = cursor_of(trailer, sizeof trailer);
    int64_t size = cursor_le64(&in);
    if (size < 0 || size >= end || size + divide_up(size, BLOCK) * CRC_SIZE + TRAILER_SIZE != end)
        return fail_damaged(file, err);
    file->size = size;
    return true;
}

struct cache_file *cache_file_open(int descriptor, struct digest key, const char *path,
                                   struct error *err)
{
    struct cache_file *file = allocate(1, sizeof *file, err);
    if (!file) {
        close(descriptor);
        return NULL;
    }
    *file = (struct cache_file){.descriptor = descriptor, .key = key};
    if (path) {
        file->path = text_copy(path, err);
        if (!file->path)
            goto fail;
    }
    if (!read_size(file, err))
        goto fail;
    return file;
fail:
    cache_file_close(file);
    return NULL;
}

void cache_file_close(struct cache_file *file)
{
    if (!file)
        return;
    close(file->descriptor);
    free(file->path);
    free(file);
}

static bool read_blocks(const struct cache_file *file, int64_t first, int64_t count, uint8_t *out,
                        struct error *err)
{
    assert(count > 0 && count <= BATCH);
    uint8_t stored[BATCH * CRC_SIZE];
    struct range bytes = {first * BLOCK, block_range(file->size, first + count - 1).end};
    struct range crcs = {file->size + first * CRC_SIZE, file->size + (first + count) * CRC_SIZE};
    if (!file_read(file->descriptor, bytes, out, err))
        return fail_damaged(file, err);
    if (!file_read(file->descriptor, crcs, stored, err))
        return fail_damaged(file, err);
    struct cursor in = cursor_of(stored, (size_t)range_length(crcs));
    for (int64_t i = 0; i < count; i++) {
        uint32_t expected = cursor_le32(&in);
        if (checksum(file->key, file->size, first + i, out + i * BLOCK) != expected)
            return fail_damaged(file, err);
    }
    return true;
}

bool cache_file_check(const struct cache_file *file, struct error *err)
{
    enum { STEP = 4 };
    uint8_t bytes[STEP * BLOCK];
    int64_t count = divide_up(file->size, BLOCK);
    for (int64_t block = 0; block < count; block += STEP)
        if (!read_blocks(file, block, min64(count - block, STEP), bytes, err))
            return false;
    return true;
}

/* The last block that was read in part: the next piece often starts in it. */
struct partial_block {
    int64_t number;
    uint8_t bytes[BLOCK];
};

static bool read_range(const struct cache_file *file, struct range range, uint8_t *out,
                       struct partial_block *partial, struct error *err)
{
    assert(0 <= range.start && range.start <= range.end && range.end <= file->size);
    while (range.start < range.end) {
        int64_t block = range.start / BLOCK;
        int64_t skipped = range.start % BLOCK;
        int64_t whole = skipped ? 0 : min64(range_length(range) / BLOCK, BATCH);
        int64_t size = whole ? whole * BLOCK : min64(range_length(range), BLOCK - skipped);
        if (whole) {
            if (!read_blocks(file, block, whole, out, err))
                return false;
        } else {
            if (partial->number != block) {
                if (!read_blocks(file, block, 1, partial->bytes, err))
                    return false;
                partial->number = block;
            }
            memcpy(out, partial->bytes + skipped, (size_t)size);
        }
        range.start += size;
        out += size;
    }
    return true;
}

static bool read_pieces(const struct cache_file *file, int64_t base, const struct piece *pieces,
                        size_t count, struct error *err)
{
    struct partial_block partial;
    partial.number = -1;
    for (size_t i = 0; i < count; i++) {
        struct range range = {base + pieces[i].range.start, base + pieces[i].range.end};
        if (!read_range(file, range, pieces[i].out, &partial, err))
            return false;
    }
    return true;
}

bool cache_file_read(const struct cache_file *file, struct range range, void *out,
                     struct error *err)
{
    return read_pieces(file, 0, &(struct piece){range, out}, 1, err);
}

struct cache_file_source {
    struct source source;
    struct cache_file *file;
};

static bool read_source(struct request *req, struct source *source, int64_t base,
                        const struct piece *pieces, size_t count)
{
    const struct cache_file *file = ((struct cache_file_source *)source)->file;
    return read_pieces(file, base, pieces, count, &req->error);
}

static void free_source(struct source *source)
{
    cache_file_close(((struct cache_file_source *)source)->file);
}

struct source *cache_file_to_source(struct io *io, struct cache_file *file, struct error *err)
{
    static const struct source_ops ops = {.read = read_source, .free = free_source};
    const char *name = file->path ? file->path : "a temporary file";
    struct cache_file_source *own = source_allocate(io, &ops, sizeof *own, name, err);
    if (!own) {
        cache_file_close(file);
        return NULL;
    }
    own->file = file;
    struct source *source = &own->source;
    source_charge(source, cache_limit(io->cache) / MOST_SOURCES);
    if (!source_open_at(source, &(struct source_version){.size = file->size}, err)) {
        source_release(source);
        return NULL;
    }
    /* Another writer may have given the same key other bytes. */
    source->id = (struct digest){{file->key.words[0], random_bits()}};
    return source;
}
