/* The CPU quota of a container or a service. */
#pragma once

/* The lowest quota of a process's control groups and those above them, in processors and rounded
 * up, or INT_MAX if none can be read. `membership` is a file like /proc/self/cgroup, and `root` is
 * where version 2, or the controllers of version 1, are mounted. */
int cgroup_processors(const char *membership, const char *root);
