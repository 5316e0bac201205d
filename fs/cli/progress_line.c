#include "fs/cli/progress_line.h"

#include "core/base/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"
#define LONGEST_WAIT 3.6e7 /* seconds */

bool progress_line_is_wanted(void)
{
    return isatty(STDERR_FILENO) && !text_is(getenv("TERM"), "dumb");
}

static void put_time_left(struct buffer *line, double seconds)
{
    int left = (int)ceil(fmin(seconds, LONGEST_WAIT));
    if (left >= 3600)
        buffer_printf(line, ", %d:%02d:%02d left", left / 3600, left / 60 % 60, left % 60);
    else
        buffer_printf(line, ", %d:%02d left", left / 60, left % 60);
}

static void put_state(struct buffer *line, const char *job, const struct progress_state *progress)
{
    double seconds = fmax(progress->seconds, 0.001);
    bool known = progress->total > 0;
    double share = known ? fmin(progress->done / progress->total, 1) : 0;
    double amount = known ? progress->total : floor(progress->done);
    buffer_printf(line, "%s: ", job);
    if (known)
        buffer_printf(line, "%d%% of ", (int)(share * 100));
    if (!text_is(progress->unit, "bytes"))
        buffer_printf(line, "%.0f %s", amount, progress->unit);
    else
        buffer_put_text(line, text_of_size((int64_t)amount).text);
    if (progress->bytes > 0)
        buffer_printf(line, ", %s/s", text_of_size((int64_t)(progress->bytes / seconds)).text);
    if (share > 0)
        put_time_left(line, seconds * (1 - share) / share);
}

static int terminal_width(void)
{
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    return window.ws_col ? window.ws_col : 80;
}

void progress_line_draw(struct progress_line *line, const char *job,
                        const struct progress_state *state)
{
    struct buffer text = {0};
    put_state(&text, job, state);
    /* A line that wraps can't be erased. */
    fprintf(stderr, ERASE_LINE "%.*s", terminal_width() - 1, buffer_text(&text));
    buffer_free(&text);
    line->drawn = true;
}

void progress_line_erase(struct progress_line *line)
{
    if (line->drawn)
        fputs(ERASE_LINE, stderr);
    line->drawn = false;
}
