/* Times the keyframe index for scripts/bench. Each command prints its seconds first.
 *   index_speed write ENTRIES OUT     encodes a file of struct keyframe
 *   index_speed find INDEX FRAME...   prints the position of the keyframe at or before each */
#include "core/base/deadline.h"
#include "core/base/text.h"
#include "core/pack/index.h"
#include "core/pack/index_writer.h"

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

static bool time_writing(const char *path, size_t size, const char *out, struct error *err)
{
    struct keyframes *keyframes = load_entries(path, size, err);
    struct buffer bytes = {0};
    int64_t start = clock_now();
    bool ok = keyframes && index_write(keyframes, VIDEO_LENGTH, INDEX_V2_DELTA_ZLIB, &bytes, err);
    print_seconds_since(start);
    ok = ok && save(out, &bytes, err);
    buffer_free(&bytes);
    keyframes_free(keyframes);
    return ok;
}

static bool time_finding(const char *path, int64_t size, char **frames, struct error *err)
{
    struct io_options options = io_default_options();
    options.cache_dir = "";
    struct io *io = io_new(&options, err);
    struct buffer found = {0};
    int64_t start = clock_now();
    struct region region = {io ? source_new(io, path, NULL, err) : NULL, 0, size};
    bool ok = region.source && source_open(region.source, SOURCE_HEAD, err);
    struct keyframes *index = ok ? index_open(&region, VIDEO_LENGTH, err) : NULL;
    ok = index != NULL;
    for (; ok && *frames; frames++) {
        int64_t gop;
        struct keyframe entry;
        ok = keyframes_before(index, strtoll(*frames, NULL, 10), &gop, err) &&
             keyframes_get(index, gop, &entry, err);
        if (ok)
            buffer_printf(&found, "%" PRId64 "\n", entry.position);
    }
    print_seconds_since(start);
    ok = ok && buffer_check(&found, err);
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
    struct error err;
    bool ok = text_is(words[1], "write")
                  ? time_writing(words[2], (size_t)input.st_size, words[3], &err)
                  : time_finding(words[2], input.st_size, words + 3, &err);
    if (!ok)
        fprintf(stderr, "%s\n", err.text);
    return !ok;
}
