/* What the commands share. A command is one `struct command` in a file of its own, listed in
 * main.c. Parsing, --help, the shared options and the last flush of stdout are done for it. */
#pragma once

#include "core/base/buffer.h"
#include "core/base/options.h"
#include "fs/cli/logger.h"
#include "fs/lib/gopfs.h"

enum { EXIT_DONE, EXIT_FAILED, EXIT_USAGE };

struct flag {
    const char *name;  /* "force", for --force */
    char letter;       /* or 0 */
    const char *value; /* what --help calls its value; NULL if it takes none */
    const char *help;
};

struct call;

struct command {
    const char *name;
    const char *usage;        /* "SOURCE [PATH]" */
    const char *summary;      /* one line */
    const char *details;      /* further lines for --help, each with its newline; or NULL */
    const struct flag *flags; /* ends with a zeroed one; or NULL */
    /* The first argument is a SOURCE, which --list FILE may replace, and -o takes options.
     * Any other command writes, and is stopped as interrupt.h says. */
    bool reads;
    bool reads_several;            /* its arguments are further sources */
    bool mounts;                   /* -o takes FUSE's options too */
    int least, most;               /* arguments, not counting SOURCE; a `most` of -1 is no limit */
    int (*run)(struct call *call); /* returns the exit status */
};

struct given_flag {
    const char *name, *value;
};

/* One run of a command. Its strings live until the program ends. */
struct call {
    const struct command *command;
    gopfs_request *request; /* for every call of the library */
    struct logger logger;
    const char *source, *list; /* for a command that reads, exactly one is set */
    char **arguments;          /* those after SOURCE */
    int argument_count;
    struct given_flag *given;
    size_t given_count;
    struct options options;
    char **option_texts; /* the same, as the library takes them */
    size_t option_count;
    const char *log;
    struct buffer fuse_options; /* separated by commas */
    bool help;
};

/* The last value given for one of the command's flags: "" if it takes none, NULL if not given. */
const char *cli_flag(const struct call *call, const char *name);
/* Each value of a flag that may be repeated, then NULL. Start with `*at` at 0. */
const char *cli_next_flag(const struct call *call, const char *name, size_t *at);

/* These write one line to stderr, and return EXIT_USAGE and EXIT_FAILED. */
int cli_usage(const struct call *call, const char *format, ...) PRINTF_LIKE(2);
int cli_fail(const struct error *err);
/* Does what fits the request's error. */
int cli_fail_request(const struct call *call, const gopfs_request *request);

/* Writes to stdout, through stdio's buffer. */
bool cli_write(const void *data, size_t size, struct error *err);
/* The same, and flushes it. */
bool cli_write_now(const struct buffer *text, struct error *err);

extern const struct command mount_command, serve_command, ls_command, cat_command, inspect_command,
    keyframes_command, verify_command, pack_command, merge_command, rewrite_command,
    compact_command;
