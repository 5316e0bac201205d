#include "core/net/aws/profile.h"

#include "core/base/text.h"
#include "core/net/settings.h"

#include <ctype.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>
#include <unistd.h>

/* Programs that mount(8) or systemd start may have no $HOME. */
static char *in_home(const char *rest, struct error *err)
{
    const char *home = settings_variable("HOME");
    if (home)
        return text_format(err, "%s/%s", home, rest);
    struct passwd entry, *found = NULL;
    char strings[4096];
    getpwuid_r(geteuid(), &entry, strings, sizeof strings, &found);
    return text_format(err, "%s/%s", found ? found->pw_dir : "", rest);
}

static char *expand_home(const char *path, struct error *err)
{
    if (text_take(&path, "~/"))
        return in_home(path, err);
    return text_copy(path, err);
}

struct aws_file {
    const char *variable, *usual_path;
};

static const struct aws_file config_file = {"AWS_CONFIG_FILE", "~/.aws/config"};
static const struct aws_file credentials_file = {"AWS_SHARED_CREDENTIALS_FILE",
                                                 "~/.aws/credentials"};

/* A missing file is an empty one. */
static char *read_file(struct request *req, const struct aws_file *file)
{
    const char *named = settings_variable(file->variable);
    char *path = expand_home(named ? named : file->usual_path, &req->error);
    if (!path)
        return NULL;
    char *text = settings_read(req, path);
    free(path);
    if (!text && (req->error.code == ENOENT || req->error.code == ENOTDIR))
        return text_copy("", &req->error);
    return text;
}

/* Whether a line is [name], [kind name] or [kind "name"]. `kind` may be empty. */
static bool opens_section(char *line, const char *kind, const char *name)
{
    line[strcspn(line, "]")] = '\0';
    const char *title = text_trim(line + 1);
    if (text_is(title, name))
        return !*kind || text_is(name, "default");
    if (!*kind || !text_take(&title, kind))
        return false;
    if (!isblank((uint8_t)*title))
        return false;
    title += strspn(title, " \t\"'");
    if (!text_take(&title, name))
        return false;
    return !title[strspn(title, "\"'")];
}

struct aws_section {
    json_t *settings; /* NULL for want of memory */
    bool found;
    const char *parent; /* the last setting, if it had no value: those indented below are its */
    size_t parent_indent;
};

/* Cuts off a comment and takes off quotes. Neither can be part of a key, a name or a URL. */
static char *bare_value(char *value)
{
    for (char *at = value; *at; at++)
        if (isblank((uint8_t)at[0]) && (at[1] == '#' || at[1] == ';'))
            at[1] = '\0';
    value = text_trim(value);
    size_t length = strlen(value);
    if (length < 2 || !strchr("\"'", *value) || value[length - 1] != *value)
        return value;
    value[length - 1] = '\0';
    return value + 1;
}

static void add_setting(struct aws_section *section, char *line, size_t indent)
{
    size_t length = strcspn(line, "=:");
    if (!line[length])
        return;
    line[length] = '\0';
    char *key = text_trim(line);
    for (char *at = key; *at; at++)
        *at = (char)(isascii(*at) ? tolower(*at) : '?');
    char *value = line + length + 1;
    if (text_is(key, "credential_process"))
        value = text_trim(value);
    else
        value = bare_value(value);
    char name[128];
    if (section->parent && indent > section->parent_indent) {
        snprintf(name, sizeof name, "%s.%s", section->parent, key);
        key = name;
    } else {
        section->parent = *value ? NULL : key;
        section->parent_indent = indent;
    }
    if (*value)
        json_put(&section->settings, key, json_text(value));
}

static bool add_section(struct request *req, struct aws_section *section,
                        const struct aws_file *file, const char *kind, const char *name)
{
    char *text = read_file(req, file);
    if (!text)
        return false;
    bool inside = false;
    for (char *rest = text; rest;) {
        char *line = strsep(&rest, "\n");
        size_t indent = strspn(line, " \t");
        line += indent;
        if (*line == '[') {
            inside = opens_section(line, kind, name);
            section->found |= inside;
            section->parent = NULL;
        } else if (inside && *line != '#' && *line != ';') {
            add_setting(section, line, indent);
        }
    }
    section->parent = NULL;
    free(text);
    if (!section->settings)
        return error_memory(&req->error);
    return true;
}

static bool add_services(struct request *req, struct aws_section *section)
{
    const char *named = json_get_text(section->settings, "services");
    if (!named)
        return true;
    /* The section may replace the setting that names it. */
    char *name = text_copy(named, &req->error);
    if (!name)
        return false;
    bool ok = add_section(req, section, &config_file, "services", name);
    free(name);
    return ok;
}

static bool add_profile(struct request *req, struct aws_section *section, const char *name)
{
    if (!add_section(req, section, &config_file, "profile", name))
        return false;
    if (!add_section(req, section, &credentials_file, "", name))
        return false;
    if (!section->found && !text_is(name, "default"))
        return error_set(&req->error, EINVAL, "there is no AWS profile named \"%s\"", name);
    return add_services(req, section);
}

json_t *aws_profile_load(struct request *req, const char *name)
{
    if (!name)
        name = settings_variable("AWS_PROFILE");
    if (!name)
        name = settings_variable("AWS_DEFAULT_PROFILE");
    if (!name)
        name = "default";
    struct aws_section section = {.settings = json_object()};
    if (add_profile(req, &section, name))
        return section.settings;
    json_decref(section.settings);
    return NULL;
}

const char *aws_setting(const json_t *profile, const char *variable, const char *key)
{
    const char *value = settings_variable(variable);
    return value ? value : json_get_text(profile, key);
}

const char *aws_endpoint(const json_t *profile, const char *service)
{
    char variable[64], key[64];
    snprintf(variable, sizeof variable, "AWS_ENDPOINT_URL_%s", service);
    for (char *at = variable; *at; at++)
        *at = (char)toupper((uint8_t)*at);
    snprintf(key, sizeof key, "%s.endpoint_url", service);
    const char *endpoint = settings_variable(variable);
    if (!endpoint)
        endpoint = aws_setting(profile, "AWS_ENDPOINT_URL", key);
    return endpoint ? endpoint : json_get_text(profile, "endpoint_url");
}

const char *aws_region(const json_t *profile)
{
    const char *region = settings_variable("AWS_REGION");
    if (!region)
        region = aws_setting(profile, "AWS_DEFAULT_REGION", "region");
    return region ? region : "us-east-1";
}

bool aws_uses_fips(const json_t *profile)
{
    const char *value = aws_setting(profile, "AWS_USE_FIPS_ENDPOINT", "use_fips_endpoint");
    return value && strcasecmp(value, "true") == 0;
}

bool aws_ca_bundle(const json_t *profile, char **path, struct error *err)
{
    const char *named = aws_setting(profile, "AWS_CA_BUNDLE", "ca_bundle");
    *path = named ? expand_home(named, err) : NULL;
    return *path || !named;
}

bool aws_is_region(const char *text)
{
    size_t length = 0;
    while (isalnum((uint8_t)text[length]) || text[length] == '-' || text[length] == '_')
        length++;
    return length && length < AWS_REGION_SIZE && !text[length];
}

const char *aws_domain(const char *region)
{
    return strncmp(region, "cn-", 3) == 0 ? "amazonaws.com.cn" : "amazonaws.com";
}

/* Seconds east of UTC. */
static bool parse_zone(const char *text, int64_t *offset)
{
    *offset = 0;
    if (!*text || text_is(text, "UTC"))
        return true;
    struct tm zone = {0};
    const char *end = strptime(text, "%z", &zone);
    *offset = zone.tm_gmtoff;
    return end && !*end;
}

bool aws_parse_time(const char *text, int64_t *seconds)
{
    struct tm time = {0};
    text = strptime(text, "%Y-%m-%d", &time);
    if (!text || (*text != 'T' && *text != ' '))
        return false;
    text = strptime(text + 1, "%T", &time);
    if (!text)
        return false;
    if (text_take(&text, "."))
        text += strspn(text, "0123456789");
    int64_t offset;
    if (!parse_zone(text, &offset))
        return false;
    *seconds = timegm(&time) - offset;
    return true;
}
