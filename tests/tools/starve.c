/* starve ARGUMENT...: runs gopfs with these arguments in this process, again and again, and fails
 * its first allocation, then its second, and so on. Each run must give what an undisturbed one
 * gives, or exit 1 without a wrong byte or an output. It prints how many did which.
 *
 * Run it in an empty directory, where gopfs may make `out` and `cache`. The linker's --wrap sends
 * main and our own calls of allocators here. Allocations inside libraries don't fail, except those
 * with which jansson builds values. Leaks are for LeakSanitizer to report at the end. */
#include <curl/curl.h>
#include <dirent.h>
#include <errno.h>
#include <ftw.h>
#include <getopt.h>
#include <jansson.h>
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <search.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static atomic_long allocations, doomed;
static _Thread_local bool parsing;

static bool fails(void)
{
    if (parsing || atomic_fetch_add(&allocations, 1) + 1 != atomic_load(&doomed))
        return false;
    errno = ENOMEM;
    return true;
}

#define WRAPPER(type, name, parameters) \
    type __real_##name parameters;      \
    type __wrap_##name parameters;      \
    type __wrap_##name parameters

#define ALLOCATOR(name, parameters, ...)                    \
    WRAPPER(void *, name, parameters)                       \
    {                                                       \
        return fails() ? NULL : __real_##name(__VA_ARGS__); \
    }

/* tests/meson.build has the same list. */
ALLOCATOR(malloc, (size_t size), size)
ALLOCATOR(calloc, (size_t count, size_t size), count, size)
ALLOCATOR(realloc, (void *old, size_t size), old, size)
ALLOCATOR(reallocarray, (void *old, size_t count, size_t size), old, count, size)
ALLOCATOR(strdup, (const char *text), text)
ALLOCATOR(tsearch, (const void *key, void **root, comparison_fn_t order), key, root, order)
ALLOCATOR(av_malloc, (size_t size), size)
ALLOCATOR(av_buffer_allocz, (size_t size), size)
ALLOCATOR(av_frame_alloc, (void), )
ALLOCATOR(av_packet_alloc, (void), )
ALLOCATOR(av_packet_clone, (const AVPacket *packet), packet)
ALLOCATOR(av_sha_alloc, (void), )
ALLOCATOR(avcodec_alloc_context3, (const AVCodec *codec), codec)
ALLOCATOR(avcodec_parameters_alloc, (void), )
ALLOCATOR(avformat_alloc_context, (void), )
ALLOCATOR(sws_alloc_context, (void), )
ALLOCATOR(curl_easy_init, (void), )
ALLOCATOR(curl_multi_init, (void), )
ALLOCATOR(curl_url, (void), )
ALLOCATOR(curl_slist_append, (struct curl_slist * list, const char *line), list, line)

WRAPPER(int, vasprintf, (char **out, const char *format, va_list values))
{
    return fails() ? -1 : __real_vasprintf(out, format, values);
}

/* jansson's parser ignores some failures of its own, so it fails as a whole or not at all. */
WRAPPER(json_t *, json_loadb, (const char *text, size_t size, size_t flags, json_error_t *problem))
{
    if (problem)
        *problem = (json_error_t){0};
    if (fails())
        return NULL;
    parsing = true;
    json_t *value = __real_json_loadb(text, size, flags, problem);
    parsing = false;
    return value;
}

static void require(bool holds, const char *fault)
{
    if (holds)
        return;
    fprintf(stderr, "starve: allocation %ld: %s\n", atomic_load(&doomed), fault);
    _exit(1);
}

static int count_entries(const char *path)
{
    DIR *directory = opendir(path);
    require(directory, "cannot list a directory");
    int count = 0;
    while (readdir(directory))
        count++;
    closedir(directory);
    return count - 2;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status;
    (void)type;
    (void)place;
    return remove(path);
}

/* Moves the file `out`, if there is one, to the end of `stream`. */
static bool take_output(FILE *stream)
{
    FILE *file = fopen("out", "rb");
    if (!file)
        return false;
    char piece[4096];
    for (size_t size; (size = fread(piece, 1, sizeof piece, file));)
        fwrite(piece, 1, size, stream);
    fclose(file);
    return unlink("out") == 0;
}

struct outcome {
    int status;
    char *bytes; /* standard output, then the file `out` */
    size_t size;
};

int __real_main(int count, char **words);
int __wrap_main(int count, char **words);

static struct outcome run(int count, char **words)
{
    enum { MOST_WORDS = 32, LONGEST_WORD = 4096 };
    /* gopfs reorders its arguments, and cuts options apart in place. */
    static char texts[MOST_WORDS][LONGEST_WORD];
    char *copy[MOST_WORDS] = {0};
    require(count < MOST_WORDS, "too many arguments");
    for (int i = 0; i < count; i++) {
        require(strlen(words[i]) < LONGEST_WORD, "an argument is too long");
        copy[i] = memcpy(texts[i], words[i], strlen(words[i]) + 1);
    }

    struct outcome outcome = {0};
    FILE *original = stdout, *stream = open_memstream(&outcome.bytes, &outcome.size);
    require(stream, "cannot capture standard output");
    optind = 0;
    atomic_store(&allocations, 0);
    stdout = stream;
    outcome.status = __real_main(count, copy);
    stdout = original;

    require(!take_output(stream) || outcome.status == 0, "a failure left an output");
    fclose(stream);
    nftw("cache", remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    require(count_entries(".") == 0, "a temporary file is left");
    return outcome;
}

int __wrap_main(int count, char **words)
{
    json_set_alloc_funcs(__wrap_malloc, free);
    struct outcome right = run(count, words);
    require(right.status == 0 && right.size > 0, "the undisturbed run failed");
    int descriptors = count_entries("/proc/self/fd"), failed = 0, recovered = 0;
    for (bool reached = true; reached;) {
        long number = atomic_fetch_add(&doomed, 1) + 1;
        fprintf(stderr, "starve: %ld\n", number);
        struct outcome got = run(count, words);
        reached = atomic_load(&allocations) >= number;
        require(got.status == 0 || (got.status == 1 && reached), "wrong exit status");
        require(got.size <= right.size && memcmp(got.bytes, right.bytes, got.size) == 0,
                "wrong bytes");
        require(got.status == 1 || got.size == right.size, "success with bytes missing");
        require(count_entries("/proc/self/fd") == descriptors, "a descriptor is left open");
        failed += got.status;
        recovered += reached && !got.status;
        free(got.bytes);
    }
    free(right.bytes);
    printf("%d %d\n", failed, recovered);
    return 0;
}
