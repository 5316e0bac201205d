#include "core/base/cgroup.h"

#include "core/base/numbers.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A file's first two numbers; 0 for each that is missing, or is a word such as "max". */
struct number_pair {
    int64_t first, second;
};

static struct number_pair read_numbers(const char *mount, const char *group, const char *name)
{
    struct number_pair pair = {0};
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s%s/%s", mount, group, name) >= (int)sizeof path)
        return pair;
    FILE *file = fopen(path, "re");
    if (!file)
        return pair;
    char line[64];
    if (fgets(line, sizeof line, file)) {
        char *rest;
        pair.first = strtoll(line, &rest, 10);
        pair.second = strtoll(rest, NULL, 10);
    }
    fclose(file);
    return pair;
}

static int64_t quota_of_group(const char *mount, const char *group)
{
    struct number_pair quota = read_numbers(mount, group, "cpu.max");
    if (!quota.second) {
        quota.first = read_numbers(mount, group, "cpu.cfs_quota_us").first;
        quota.second = read_numbers(mount, group, "cpu.cfs_period_us").first;
    }
    if (quota.first <= 0 || quota.second <= 0)
        return INT_MAX;
    return (quota.first - 1) / quota.second + 1;
}

/* A container may have its own group mounted as the top, under a path that names the host's. The
 * way up ends there too. It shortens `group`. */
static int64_t lowest_quota(const char *mount, char *group)
{
    int64_t lowest = quota_of_group(mount, group);
    for (char *slash = strrchr(group, '/'); slash; slash = strrchr(group, '/')) {
        *slash = '\0';
        lowest = min64(lowest, quota_of_group(mount, group));
    }
    return lowest;
}

static bool lists_cpu(char *controllers)
{
    while (controllers)
        if (strcmp(strsep(&controllers, ","), "cpu") == 0)
            return true;
    return false;
}

/* A line is "number:controllers:group", with no controllers in version 2. */
static int64_t quota_of_line(const char *root, char *line)
{
    line[strcspn(line, "\n")] = '\0';
    strsep(&line, ":");
    char *controllers = strsep(&line, ":");
    if (!line)
        return INT_MAX;
    if (!*controllers)
        return lowest_quota(root, line);
    if (!lists_cpu(controllers))
        return INT_MAX;
    /* Where it shares a mount with other controllers, this is a link to that. */
    char mount[PATH_MAX];
    if (snprintf(mount, sizeof mount, "%s/cpu", root) >= (int)sizeof mount)
        return INT_MAX;
    return lowest_quota(mount, line);
}

int cgroup_processors(const char *membership, const char *root)
{
    FILE *file = fopen(membership, "re");
    if (!file)
        return INT_MAX;
    int64_t lowest = INT_MAX;
    char line[PATH_MAX];
    while (fgets(line, sizeof line, file))
        lowest = min64(lowest, quota_of_line(root, line));
    fclose(file);
    return (int)lowest;
}
