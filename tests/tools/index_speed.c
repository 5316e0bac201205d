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

static struct keyframes *load_entries(const char *path, size_t size, struct error *err)
{
    size_t count = size / sizeof(struct keyframe);
    struct keyframe *entries = count ? malloc(size) : NULL;
    FILE *file = fopen(path, "rb");
    bool ok = entries && file && fread(entries, sizeof *entries, count, file) == count;
    if (file)
        fclose(file);
    if (ok)
        return keyframes_of_array(entries, (int64_t)count, NULL, 0, err);
    free(entries);
    error_set(err, EIO, "can't load %s", path);
    return NULL;
}

static bool save(const char *path, const struct buffer *bytes, struct error *err)
{
    FILE *file = fopen(path, "wb");
    bool ok = file && fwrite(bytes->data, 1, bytes->size, file) == bytes->size;
    return (file && fclose(file) == 0 && ok) || error_set(err, EIO, "can't write %s", path);
}

static bool time_writing(struct request *req, const char *path, size_t size, const char *out)
{
    struct keyframes *keyframes = load_entries(path, size, &req->error);
    struct buffer bytes = {0};
    int64_t start = clock_now();
    bool ok = keyframes && index_write(req, keyframes, VIDEO_LENGTH, INDEX_V2_DELTA_ZLIB, &bytes);
    print_seconds_since(start);
    ok = ok && save(out, &bytes, &req->error);
    buffer_free(&bytes);
    keyframes_free(keyframes);
    return ok;
}

static bool time_finding(struct request *req, const char *path, int64_t size, char **frames)
{
    struct io_options options = io_default_options();
    options.cache_dir = "";
    struct io *io = io_new(&options, &req->error);
    struct buffer found = {0};
    int64_t start = clock_now();
    struct region region = {io ? source_new(io, path, NULL, &req->error) : NULL, 0, size};
    bool ok = region.source && source_open(req, region.source, SOURCE_HEAD);
    struct keyframes *index = ok ? index_open(req, &region, VIDEO_LENGTH) : NULL;
    ok = index != NULL;
    for (; ok && *frames; frames++) {
        int64_t gop;
        struct keyframe entry;
        ok = keyframes_before(req, index, strtoll(*frames, NULL, 10), &gop) &&
             keyframes_get(req, index, gop, &entry);
        if (ok)
            buffer_printf(&found, "%" PRId64 "\n", entry.position);
    }
    print_seconds_since(start);
    ok = ok && buffer_check(&found, &req->error);
    fputs(buffer_text(&found), stdout);
    buffer_free(&found);
    keyframes_free(index);
    source_release(region.source);
    io_free(io);
    return ok;
}

int main(int count, char **words)
{
    struct stat input;
    if (count < 4 || stat(words[2], &input) != 0) {
        fputs("Usage: index_speed write ENTRIES OUT | find INDEX FRAME...\n", stderr);
        return 2;
    }
    struct request attempt = {.deadline = NO_DEADLINE};
    bool ok = text_is(words[1], "write")
                  ? time_writing(&attempt, words[2], (size_t)input.st_size, words[3])
                  : time_finding(&attempt, words[2], input.st_size, words + 3);
    if (!ok)
        fprintf(stderr, "%s\n", attempt.error.text);
    return !ok;
}
