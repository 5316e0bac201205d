/* The options that every command and every tree has. The library reads them, and the program has
 * the same table for its help. */
#pragma once

#include "core/base/error.h"

#include <stdint.h>

struct options {
    int64_t memory;          /* bytes */
    const char *cache_dir;   /* NULL: $XDG_CACHE_HOME/gopfs; empty: none */
    int64_t disk_cache;      /* bytes of payload to keep there */
    int64_t timeout;         /* nanoseconds */
    int64_t threads;         /* the most that decode; 0: one for each core */
    int64_t scan_limit;      /* the most bytes of a remote video that are scanned on first use */
    const char *ca_file;     /* NULL: the system's */
    const char *header_file; /* HTTP headers, one a line; NULL: none */
    bool check_keyframes;    /* trust no container's marks, whatever the reads cost */
    bool videos_are_files;   /* and their directories are NAME.d */
    bool no_sign_request;
    bool external_paths; /* follow a table to files outside it */
};

struct options options_default(void);
/* Frees the paths that options_set has made. */
void options_free(struct options *options);

/* Takes "memory=1G" or "no_sign_request". A path is made absolute. A fault is EUSAGE. */
bool options_set(struct options *options, const char *option, struct error *err);

/* What the memory budget leaves for cached values. The rest is for what the allocator keeps between
 * them. */
static inline int64_t options_cache_limit(const struct options *options)
{
    return options->memory / 4 * 3;
}

struct option_spec {
    const char *name;  /* "cache-dir" */
    const char *value; /* what the help calls its value; NULL if it takes none */
    const char *help;
    enum {
        OPTION_SIZE,
        OPTION_DURATION,
        OPTION_COUNT,
        OPTION_PATH,
        OPTION_SWITCH,
        OPTION_CHOICE,
    } type;
    size_t offset;
    int64_t least, most; /* a `most` of 0 is no limit */
    const char *expected;
    const char *choices[2]; /* the words for false and for true */
};

/* It ends with a zeroed one. */
extern const struct option_spec option_specs[];

/* Whether `option`, up to any '=', is that name. '_' stands for '-'. */
bool option_is_named(const char *option, const char *name);

/* Makes a path absolute, and expands a leading "~/", which no shell does after `-o name=`. An
 * empty path stays empty. The caller frees it. */
char *option_path(const char *path, struct error *err);
