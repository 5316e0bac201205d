/* The lines of a text file as people save it: UTF-8 or UTF-16, and any line ending. The file may be
 * a pipe, a FIFO or a terminal, and waiting for it ends with the request. A byte order mark stays
 * in the first line. For one thread at a time. Errors name neither the
 * file nor the line. */
#pragma once

#include "core/base/buffer.h"
#include "core/base/request.h"

/* It never waits. A `path` of NULL is standard input, which closing leaves open. */
struct line_reader *line_reader_open(const char *path, struct error *err);
/* Takes NULL too. */
void line_reader_close(struct line_reader *reader);

/* A longer line is an error. Without this call the limit is 64 KiB. */
void line_reader_set_limit(struct line_reader *reader, size_t bytes);

/* Sets `line` to the next line in UTF-8, without its ending, or to NULL at the end. It may be
 * changed in place, and lasts until the next call. After a failure, only the number is of use. */
bool line_reader_next(struct request *req, struct line_reader *reader, char **line);
/* What follows a line's byte order mark, if it has one. Any line may, since files get joined. */
char *line_without_mark(char *line);
/* Of the line that was last asked for, from 1. */
int64_t line_reader_number(const struct line_reader *reader);
/* For fstat. */
int line_reader_descriptor(const struct line_reader *reader);
