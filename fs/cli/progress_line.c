#include "fs/cli/progress_line.h"

#include "core/base/numbers.h"
#include "core/base/request.h"
#include "core/base/text.h"
#include "fs/cli/cli.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define INTERVAL MILLISECONDS(200)
#define ERASE_LINE "\r\033[K"
#define LONGEST_WAIT 3.6e7 /* seconds */

bool progress_line_is_wanted(void)
{
    return isatty(STDERR_FILENO) && !text_is(getenv("TERM"), "dumb");
}

void progress_line_start(struct progress_line *progress, const char *job, double total,
                         const char *unit)
{
    *progress = (struct progress_line){
        PTHREAD_MUTEX_INITIALIZER,          job, unit, total, .started_at = clock_now(),
        .wanted = progress_line_is_wanted()};
}

static void put_time_left(struct buffer *line, double seconds)
{
    int left = (int)ceil(fmin(seconds, LONGEST_WAIT));
    if (left >= 3600)
        buffer_printf(line, ", %d:%02d:%02d left", left / 3600, left / 60 % 60, left % 60);
    else
        buffer_printf(line, ", %d:%02d left", left / 60, left % 60);
}

static void put_state(struct buffer *line, const struct progress_line *progress, double seconds)
{
    bool known = progress->total > 0;
    double share = known ? fmin(progress->done / progress->total, 1) : 0;
    double amount = known ? progress->total : floor(progress->done);
    buffer_printf(line, "%s: ", progress->job);
    if (known)
        buffer_printf(line, "%d%% of ", (int)(share * 100));
    if (progress->unit)
        buffer_printf(line, "%.0f %s", amount, progress->unit);
    else
        buffer_put_text(line, text_of_size((int64_t)amount).text);
    buffer_printf(line, ", %s/s", text_of_size((int64_t)(progress->bytes / seconds)).text);
    if (share > 0)
        put_time_left(line, seconds * (1 - share) / share);
}

static void draw(struct progress_line *progress, int64_t now)
{
    struct buffer line = {0};
    put_state(&line, progress, (double)max64(now - progress->started_at, MILLISECONDS(1)) / 1e9);
    /* A line that wraps can't be erased. */
    struct winsize window;
    bool measured = ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col;
    fprintf(stderr, ERASE_LINE "%.*s", (measured ? window.ws_col : 80) - 1, buffer_text(&line));
    buffer_free(&line);
    progress->drawn = true;
    progress->drawn_at = now;
}

static void erase(struct progress_line *progress)
{
    if (progress->drawn)
        fputs(ERASE_LINE, stderr);
    progress->drawn = false;
}

void progress_line_add(struct progress_line *progress, double done, double bytes)
{
    if (!progress->wanted)
        return;
    mutex_lock(&progress->lock);
    progress->done += done;
    progress->bytes += bytes;
    int64_t now = clock_now();
    if (now - progress->drawn_at >= INTERVAL)
        draw(progress, now);
    mutex_unlock(&progress->lock);
}

void progress_line_add_bytes(void *progress, int64_t bytes)
{
    progress_line_add(progress, (double)bytes, (double)bytes);
}

void progress_line_report(struct progress_line *progress, const struct error *err)
{
    mutex_lock(&progress->lock);
    erase(progress);
    cli_fail(err);
    mutex_unlock(&progress->lock);
}

void progress_line_end(struct progress_line *progress)
{
    mutex_lock(&progress->lock);
    erase(progress);
    mutex_unlock(&progress->lock);
}

void progress_line_draw(struct progress_line *line, const char *job,
                        const struct progress_state *state)
{
    *line = (struct progress_line){.job = job,
                                   .unit = text_is(state->unit, "bytes") ? NULL : state->unit,
                                   .total = state->total,
                                   .done = state->done,
                                   .bytes = state->bytes};
    draw(line, (int64_t)(state->seconds * 1e9));
}

void progress_line_erase(struct progress_line *line)
{
    erase(line);
}
