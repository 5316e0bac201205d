#include "core/base/lines.h"

#include <fcntl.h>
#include <iconv.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

enum { LONGEST_LINE = 65536, CHUNK_SIZE = 16384 };

struct line_reader {
    int file;
    bool borrowed; /* standard input */
    bool detected; /* the encoding is known */
    bool is_utf16;
    iconv_t utf16; /* if `is_utf16` */
    bool ended;    /* nothing follows `decoded` */
    bool after_return;
    int64_t number;
    size_t longest;
    struct buffer line;

    char raw[CHUNK_SIZE]; /* read, and not yet decoded */
    size_t raw_size;
    /* Two bytes of UTF-16 make at most three of UTF-8. What is not valid comes as a zero byte,
     * which no text holds, so that the error has its line's number. */
    char decoded[2 * CHUNK_SIZE];
    size_t decoded_size, taken;
};

struct line_reader *line_reader_open(const char *path, struct error *err)
{
    struct line_reader *reader = allocate(1, sizeof *reader, err);
    if (!reader)
        return NULL;
    reader->borrowed = !path;
    reader->longest = LONGEST_LINE;
    /* Without O_NONBLOCK, opening a FIFO would wait for a writer. */
    reader->file = path ? open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC) : STDIN_FILENO;
    if (reader->file < 0) {
        error_from_errno(err, errno);
        free(reader);
        return NULL;
    }
    return reader;
}

void line_reader_close(struct line_reader *reader)
{
    if (!reader)
        return;
    if (!reader->borrowed)
        close(reader->file);
    if (reader->is_utf16)
        iconv_close(reader->utf16);
    buffer_free(&reader->line);
    free(reader);
}

void line_reader_set_limit(struct line_reader *reader, size_t bytes)
{
    reader->longest = bytes;
}

int64_t line_reader_number(const struct line_reader *reader)
{
    return reader->number;
}

int line_reader_descriptor(const struct line_reader *reader)
{
    return reader->file;
}

/* A FIFO that has had no writer yet reads as ended, so the poll always comes first. */
static bool read_raw(struct request *req, struct line_reader *reader)
{
    for (;;) {
        if (!request_poll(req, reader->file, POLLIN))
            return false;
        ssize_t size =
            read(reader->file, reader->raw + reader->raw_size, CHUNK_SIZE - reader->raw_size);
        if (size >= 0) {
            reader->raw_size += (size_t)size;
            reader->ended = size == 0;
            return true;
        }
        if (errno != EINTR && errno != EAGAIN)
            return error_errno(&req->error, errno);
    }
}

/* Without a byte order mark, UTF-16 shows by the zero half of a letter. */
static const char *utf16_name(uint8_t first, uint8_t second)
{
    if ((first == 0xff && second == 0xfe) || (first != 0 && second == 0))
        return "UTF-16LE";
    if ((first == 0xfe && second == 0xff) || (first == 0 && second != 0))
        return "UTF-16BE";
    return NULL;
}

static bool choose_encoding(struct request *req, struct line_reader *reader)
{
    while (reader->raw_size < 2 && !reader->ended)
        if (!read_raw(req, reader))
            return false;
    reader->detected = true;
    if (reader->raw_size < 2)
        return true;
    const char *name = utf16_name((uint8_t)reader->raw[0], (uint8_t)reader->raw[1]);
    if (!name)
        return true;
    reader->utf16 = iconv_open("UTF-8", name);
    if ((intptr_t)reader->utf16 == -1)
        return error_set(&req->error, errno, "it is in %s, which iconv can't convert here", name);
    reader->is_utf16 = true;
    return true;
}

/* The start of a character stays in `raw` until its rest has come. */
static void decode_utf16(struct line_reader *reader)
{
    char *in = reader->raw;
    char *out = reader->decoded;
    size_t room = sizeof reader->decoded - 1;
    size_t result = iconv(reader->utf16, &in, &reader->raw_size, &out, &room);
    if (result == (size_t)-1 && (errno != EINVAL || reader->ended)) {
        *out++ = '\0';
        reader->ended = true;
    }
    memmove(reader->raw, in, reader->raw_size);
    reader->decoded_size = (size_t)(out - reader->decoded);
}

static bool refill(struct request *req, struct line_reader *reader)
{
    if (!reader->detected) {
        if (!choose_encoding(req, reader))
            return false;
    } else if (!read_raw(req, reader)) {
        return false;
    }
    reader->taken = 0;
    if (reader->is_utf16) {
        decode_utf16(reader);
        return true;
    }
    memcpy(reader->decoded, reader->raw, reader->raw_size);
    reader->decoded_size = reader->raw_size;
    reader->raw_size = 0;
    return true;
}

/* Adds what has been decoded of the line to it. Sets `complete` if that includes its ending. */
static bool take_decoded(struct line_reader *reader, bool *complete, struct error *err)
{
    if (reader->after_return && reader->decoded[reader->taken] == '\n')
        reader->taken++;
    reader->after_return = false;
    reader->decoded[reader->decoded_size] = '\0';
    const char *start = reader->decoded + reader->taken;
    size_t size = strcspn(start, "\r\n");
    if (reader->line.size + size > reader->longest)
        return error_set(err, EINVAL, "it is longer than %zu bytes", reader->longest);
    buffer_put(&reader->line, start, size);
    reader->taken += size;
    if (reader->taken == reader->decoded_size)
        return true;
    char ending = reader->decoded[reader->taken++];
    if (ending == '\0')
        return error_set(err, EINVAL, "this is not text in UTF-8 or UTF-16");
    reader->after_return = ending == '\r';
    *complete = true;
    return true;
}

bool line_reader_next(struct request *req, struct line_reader *reader, char **line)
{
    buffer_clear(&reader->line);
    reader->number++;
    bool complete = false;
    while (!complete) {
        if (reader->taken < reader->decoded_size) {
            if (!take_decoded(reader, &complete, &req->error))
                return false;
        } else if (reader->ended) {
            break;
        } else if (!refill(req, reader)) {
            return false;
        }
    }
    bool exists = complete || reader->line.size > 0;
    buffer_put_zeros(&reader->line, 1);
    *line = exists ? (char *)reader->line.data : NULL;
    return buffer_check(&reader->line, &req->error);
}

char *line_without_mark(char *line)
{
    static const char mark[] = "\ufeff";
    return strncmp(line, mark, strlen(mark)) == 0 ? line + strlen(mark) : line;
}
