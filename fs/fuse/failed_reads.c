#include "fs/fuse/failed_reads.h"

#include "core/base/request.h"

#include <unistd.h>

#define REPEAT_WITHIN SECONDS(1)

void failed_reads_init(struct failed_reads *reads)
{
    reads->page_size = sysconf(_SC_PAGESIZE);
}

static bool covers(const struct failed_read *failed, const struct read_request *request)
{
    return failed->request.inode == request->inode &&
           failed->request.range.start <= request->range.start &&
           request->range.start < failed->request.range.end;
}

static bool awaits(const struct failed_read *failed, const struct read_request *request,
                   int64_t now)
{
    return failed->request.inode == request->inode && failed->request.reader == request->reader &&
           now < failed->repeat_until;
}

int failed_reads_answer(struct failed_reads *reads, const struct read_request *request)
{
    if (range_length(request->range) > reads->page_size)
        return 0;
    int64_t now = clock_now();
    if (now >= reads->latest_until)
        return 0;
    int code = 0;
    mutex_lock(&reads->lock);
    for (size_t i = 0; i < COUNT_OF(reads->recent); i++) {
        struct failed_read *failed = &reads->recent[i];
        if (!awaits(failed, request, now))
            continue;
        /* The reader now gets an error or is trying again: either way its readahead is over. */
        failed->repeat_until = 0;
        if (covers(failed, request))
            code = failed->code;
    }
    mutex_unlock(&reads->lock);
    return code;
}

bool failed_reads_note_failure(struct failed_reads *reads, const struct read_request *request,
                               int code)
{
    int64_t now = clock_now();
    bool failed_before = false, is_news = true;
    mutex_lock(&reads->lock);
    for (size_t i = 0; i < COUNT_OF(reads->recent); i++) {
        const struct failed_read *failed = &reads->recent[i];
        failed_before |= covers(failed, request);
        is_news &= !(awaits(failed, request, now) && failed->code == code);
    }
    /* A page that failed stays in the kernel's cache, unread. Later reads ask for it alone, and
     * are not repeated. */
    if (!failed_before || range_length(request->range) > reads->page_size) {
        reads->latest_until = now + REPEAT_WITHIN;
        reads->recent[reads->next++ % COUNT_OF(reads->recent)] =
            (struct failed_read){*request, code, now + REPEAT_WITHIN};
    }
    mutex_unlock(&reads->lock);
    return is_news;
}
