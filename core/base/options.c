#include "core/base/options.h"

#include "core/base/clock.h"
#include "core/base/numbers.h"
#include "core/base/text.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#define AT(member) offsetof(struct options, member)

const struct option_spec option_specs[] = {
    {"memory", "SIZE", "the budget for all caches and buffers (512M)", OPTION_SIZE, AT(memory),
     .least = MIB(1), .expected = "a size of at least 1M, such as 512M"},
    {"cache-dir", "DIR", "where to cache on disk ($XDG_CACHE_HOME/gopfs; empty: nowhere)",
     OPTION_PATH, AT(cache_dir)},
    {"disk-cache", "SIZE", "how much remote payload to keep there (0)", OPTION_SIZE, AT(disk_cache),
     .expected = "a size, such as 20G"},
    {"timeout", "TIME", "the deadline of each request (30s)", OPTION_DURATION, AT(timeout),
     .least = MILLISECONDS(1), .expected = "a time above 0, such as 30 or 500ms"},
    {"threads", "N", "the most threads that decode (one for each core)", OPTION_COUNT, AT(threads),
     .least = 1, .most = 1024, .expected = "a number from 1 to 1024"},
    {"scan-limit", "SIZE", "the most bytes of a remote video to scan on first use (1G)",
     OPTION_SIZE, AT(scan_limit), .expected = "a size, such as 1G"},
    {"check-keyframes", NULL, "read the headers of every keyframe, at a request for each",
     OPTION_SWITCH, AT(check_keyframes)},
    {"videos", "FORM", "files: keep videos as files, with their directories as NAME.d (dirs)",
     OPTION_CHOICE, AT(videos_are_files), .choices = {"dirs", "files"}},
    {"ca-file", "FILE", "trust these certificates for HTTPS", OPTION_PATH, AT(ca_file)},
    {"header-file", "FILE", "send these HTTP headers, one a line", OPTION_PATH, AT(header_file)},
    {"no-sign-request", NULL, "read S3 without credentials", OPTION_SWITCH, AT(no_sign_request)},
    {"external-paths", NULL, "follow a table to files outside its directory", OPTION_SWITCH,
     AT(external_paths)},
    {0},
};

struct options options_default(void)
{
    return (struct options){.memory = MIB(512), .timeout = SECONDS(30), .scan_limit = GIB(1)};
}

static void *field_of(struct options *options, const struct option_spec *spec)
{
    return (char *)options + spec->offset;
}

void options_free(struct options *options)
{
    for (const struct option_spec *spec = option_specs; spec->name; spec++)
        if (spec->type == OPTION_PATH)
            free(*(char **)field_of(options, spec));
    *options = options_default();
}

bool option_is_named(const char *option, const char *name)
{
    for (; *option && *option != '='; option++, name++)
        if (*name != (*option == '_' ? '-' : *option))
            return false;
    return !*name;
}

char *option_path(const char *path, struct error *err)
{
    const char *home = getenv("HOME");
    if (home && strncmp(path, "~/", 2) == 0)
        return text_format(err, "%s%s", home, path + 1);
    if (!*path || *path == '/')
        return text_copy(path, err);
    char directory[PATH_MAX];
    if (!getcwd(directory, sizeof directory))
        return text_copy(path, err);
    return text_format(err, "%s/%s", directory, path);
}

static bool set_path(char **field, const char *value, struct error *err)
{
    char *path = option_path(value, err);
    if (!path)
        return false;
    free(*field);
    *field = path;
    return true;
}

static bool set_quantity(const struct option_spec *spec, int64_t *field, const char *value,
                         struct error *err)
{
    bool valid;
    if (spec->type == OPTION_SIZE)
        valid = text_to_size(value, field);
    else if (spec->type == OPTION_DURATION)
        valid = text_to_duration(value, field);
    else
        valid = text_to_number(value, field);
    if (!valid || *field < spec->least || (spec->most && *field > spec->most))
        return error_set(err, EUSAGE, "%s must be %s, not '%s'", spec->name, spec->expected, value);
    return true;
}

static bool set_choice(const struct option_spec *spec, bool *field, const char *value,
                       struct error *err)
{
    *field = text_is(value, spec->choices[true]);
    if (!*field && !text_is(value, spec->choices[false]))
        return error_set(err, EUSAGE, "%s must be %s or %s, not '%s'", spec->name,
                         spec->choices[false], spec->choices[true], value);
    return true;
}

bool options_set(struct options *options, const char *option, struct error *err)
{
    const struct option_spec *spec = option_specs;
    while (spec->name && !option_is_named(option, spec->name))
        spec++;
    if (!spec->name)
        return error_set(err, EUSAGE, "unknown option '%.*s'", (int)strcspn(option, "="), option);

    const char *equals = strchr(option, '=');
    if (spec->type == OPTION_SWITCH) {
        if (equals)
            return error_set(err, EUSAGE, "%s takes no value", spec->name);
        *(bool *)field_of(options, spec) = true;
        return true;
    }
    if (!equals)
        return error_set(err, EUSAGE, "%s needs a value", spec->name);
    if (spec->type == OPTION_PATH)
        return set_path(field_of(options, spec), equals + 1, err);
    if (spec->type == OPTION_CHOICE)
        return set_choice(spec, field_of(options, spec), equals + 1, err);
    return set_quantity(spec, field_of(options, spec), equals + 1, err);
}
