/* Ctrl-C, SIGTERM and SIGHUP for the commands that write. The first signal cancels the request, so
 * that the command fails and takes back what it has begun. One that comes more than a second later
 * ends the program at once. */
#pragma once

#include "fs/lib/gopfs.h"

#include <stdbool.h>

/* A signal that the caller ignores stays ignored. A blocking read of the main thread gets EINTR. */
void interrupt_catch(gopfs_request *request);
/* Gives the signals back. If one came and the command `failed`, the program dies of it, which is
 * what tells a shell to leave its loop. */
void interrupt_end(bool failed);
