#include "core/net/aws/profile.h"

#include "core/base/text.h"
#include "core/net/settings.h"

#include <ctype.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* Programs that mount(8) or systemd start may have no $HOME. */
static char *in_home(const char *rest, struct error *err)
{
    const char *home = settings_variable("HOME");
    struct passwd entry, *found = NULL;
    char strings[4096];
    if (!home && getpwuid_r(geteuid(), &entry, strings, sizeof strings, &found) == 0 && found)
        home = found->pw_dir;
    return text_format(err, "%s/%s", home ? home : "", rest);
}

/* A missing file is an empty one. */
static char *read_file(const char *variable, const char *usual, struct error *err)
{
    const char *named = settings_variable(variable);
    if (!named)
        named = usual;
    char *path = text_take(&named, "~/") ? in_home(named, err) : text_copy(named, err);
    char *text = path ? settings_read(path, err) : NULL;
    free(path);
    return text || (err->code != ENOENT && err->code != ENOTDIR) ? text : text_copy("", err);
}

/* Whether a line is [name], [kind name] or [kind "name"]. `kind` may be empty. */
static bool opens_section(char *line, const char *kind, const char *name)
{
    line[strcspn(line, "]")] = '\0';
    const char *title = text_trim(line + 1);
    if (text_is(title, name))
        return !*kind || text_is(name, "default");
    if (!*kind || !text_take(&title, kind) || !isblank((uint8_t)*title))
        return false;
    title += strspn(title, " \t\"'");
    return text_take(&title, name) && !title[strspn(title, "\"'")];
}

struct section {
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

static void add_setting(struct section *section, char *line, size_t indent)
{
    size_t length = strcspn(line, "=:");
    if (!line[length])
        return;
    line[length] = '\0';
    char *key = text_trim(line), *value = line + length + 1, name[128];
    for (char *at = key; *at; at++)
        *at = (char)(isascii(*at) ? tolower(*at) : '?');
    value = text_is(key, "credential_process") ? text_trim(value) : bare_value(value);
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

static bool add_section(struct section *section, bool credentials, const char *kind,
                        const char *name, struct error *err)
{
    char *text = credentials ? read_file("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials", err)
                             : read_file("AWS_CONFIG_FILE", "~/.aws/config", err);
    if (!text)
        return false;
    bool inside = false;
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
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
    return section->settings || error_memory(err);
}

json_t *aws_profile_load(const char *name, struct error *err)
{
    if (!name)
        name = settings_variable("AWS_PROFILE");
    if (!name)
        name = settings_variable("AWS_DEFAULT_PROFILE");
    if (!name)
        name = "default";
    struct section section = {.settings = json_object()};
    bool ok = add_section(&section, false, "profile", name, err) &&
              add_section(&section, true, "", name, err);
    if (ok && !section.found && !text_is(name, "default"))
        ok = error_set(err, EINVAL, "there is no AWS profile named \"%s\"", name);
    const char *named = ok ? json_get_text(section.settings, "services") : NULL;
    if (named) {
        char *services = text_copy(named, err);
        ok = services && add_section(&section, false, "services", services, err);
        free(services);
    }
    if (ok)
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

bool aws_is_region(const char *text)
{
    size_t length = 0;
    while (isalnum((uint8_t)text[length]) || text[length] == '-' || text[length] == '_')
        length++;
    return length && length < AWS_REGION_SIZE && !text[length];
}

const char *aws_domain(const char *region)
{
    return text_take(&region, "cn-") ? "amazonaws.com.cn" : "amazonaws.com";
}

bool aws_parse_time(const char *text, int64_t *seconds)
{
    struct tm time = {0}, zone = {0};
    text = strptime(text, "%Y-%m-%d", &time);
    if (!text || (*text != 'T' && *text != ' ') || !(text = strptime(text + 1, "%T", &time)))
        return false;
    if (text_take(&text, "."))
        text += strspn(text, "0123456789");
    if (*text && !text_is(text, "UTC") && (!(text = strptime(text, "%z", &zone)) || *text))
        return false;
    *seconds = timegm(&time) - zone.tm_gmtoff;
    return true;
}
