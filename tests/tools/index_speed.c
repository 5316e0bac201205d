/* Times the keyframe index for scripts/bench. Each command prints its seconds first.
 *   index_speed write ENTRIES OUT     encodes a file of struct keyframe
 *   index_speed find INDEX FRAME...   prints the position of the keyframe at or before each */
#include "core/base/request.h"
#include "core/base/text.h"
#include "core/pack/index.h"
#include "core/pack/index_writer.h"
#include "core/storage/storage.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define VIDEO_LENGTH (INT64_C(1) << 50)

static void print_seconds_since(int64_t start)
{
    printf("%.9f\n", (double)(clock_now() - start) / SECONDS(1));
}

static bool load(const char *path, void *out, size_t size, struct error *err)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        return error_set(err, EIO, "can't open %s", path);
    size_t got = fread(out, 1, size, file);
    fclose(file);
    if (got == 0 || got != size)
        return error_set(err, EIO, "can't load %s", path);
    return true;
}

static struct keyframes *load_entries(const char *path, size_t size, struct error *err)
{
    size_t count = size / sizeof(struct keyframe);
    struct keyframe *entries = allocate(count, sizeof *entries, err);
    if (!entries)
        return NULL;
    if (load(path, entries, count * sizeof *entries, err))
        return keyframes_of_array(entries, (int64_t)count, NULL, 0, err);
    free(entries);
    return NULL;
}

static bool save(const char *path, const struct buffer *bytes, struct error *err)
{
    FILE *file = fopen(path, "wb");
    if (!file)
        return error_set(err, EIO, "can't open %s", path);
    size_t written = fwrite(bytes->data, 1, bytes->size, file);
    int status = fclose(file);
    if (written != bytes->size || status != 0)
        return error_set(err, EIO, "can't write %s", path);
    return true;
}

static bool time_writing(struct request *req, const char *path, size_t size, const char *out)
{
    struct keyframes *keyframes = load_entries(path, size, &req->error);
    if (!keyframes)
        return false;
    struct buffer bytes = {0};
    int64_t start = clock_now();
    bool ok = index_write(req, keyframes, VIDEO_LENGTH, INDEX_V2_DELTA_ZLIB, &bytes);
    print_seconds_since(start);
    if (ok)
        ok = save(out, &bytes, &req->error);
    buffer_free(&bytes);
    keyframes_free(keyframes);
    return ok;
}

static struct keyframes *open_index(struct request *req, struct io *io, const char *path)
{
    struct source *source = source_new(io, path, NULL, &req->error);
    if (!source)
        return NULL;
    struct keyframes *index = NULL;
    if (source_open(req, source, SOURCE_HEAD))
        index = index_open(req, region_of(source), VIDEO_LENGTH);
    source_release(source);
    return index;
}

static bool find_all(struct request *req, const struct keyframes *index, char **frames,
                     struct buffer *found)
{
    for (; *frames; frames++) {
        int64_t gop;
        if (!keyframes_before(req, index, strtoll(*frames, NULL, 10), &gop))
            return false;
        struct keyframe entry;
        if (!keyframes_get(req, index, gop, &entry))
            return false;
        buffer_printf(found, "%" PRId64 "\n", entry.position);
    }
    return buffer_check(found, &req->error);
}

static bool time_finding(struct request *req, const char *path, char **frames)
{
    struct options options = options_default();
    options.cache_dir = "";
    struct io *io = io_new(req, &options);
    if (!io)
        return false;
    struct buffer found = {0};
    int64_t start = clock_now();
    struct keyframes *index = open_index(req, io, path);
    bool ok = false;
    if (index)
        ok = find_all(req, index, frames, &found);
    print_seconds_since(start);
    fputs(buffer_text(&found), stdout);
    buffer_free(&found);
    keyframes_free(index);
    io_free(io);
    return ok;
}

static int usage(void)
{
    fputs("Usage: index_speed write ENTRIES OUT | find INDEX FRAME...\n", stderr);
    return 2;
}

int main(int count, char **words)
{
    if (count < 4)
        return usage();
    struct stat input;
    if (stat(words[2], &input) != 0)
        return usage();
    struct request req = request_root();
    bool ok;
    if (text_is(words[1], "write"))
        ok = time_writing(&req, words[2], (size_t)input.st_size, words[3]);
    else
        ok = time_finding(&req, words[2], words + 3);
    if (!ok)
        fprintf(stderr, "%s\n", req.error.text);
    return !ok;
}
