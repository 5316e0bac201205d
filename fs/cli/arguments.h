/* The command line: a command's own flags, the options that all share, and their help. */
#pragma once

#include "fs/cli/cli.h"

/* Returns EXIT_DONE, or the status of a fault that it has reported. Free the call in any case. */
int arguments_parse(struct call *call, int count, char **words);
void arguments_free(struct call *call);

void arguments_print_help(const struct command *command);
