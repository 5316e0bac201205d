#include "core/container/scan/record_store.h"

#include "core/base/text.h"
#include "core/container/scan/pass.h"
#include "core/io/disk_cache.h"
#include "core/io/files.h"

#include <libavformat/avformat.h>
#include <stdlib.h>

enum { COPY_STEP = 65536 };
/* A checkpoint is written when the request's time is up, so that has some of its own. */
#define WRITING_TIME SECONDS(1)

/* The cache directory may be off or full, and yet trying again must get there. */
struct kept_checkpoint {
    struct cached cached;
    struct source *file;
};

static void *hold_file(struct request *req, void *file)
{
    struct kept_checkpoint *kept = allocate(1, sizeof *kept, &req->error);
    if (kept)
        *kept = (struct kept_checkpoint){.cached.cost = sizeof *kept, .file = source_retain(file)};
    return kept;
}

static void release_file(void *value)
{
    source_release(((struct kept_checkpoint *)value)->file);
    free(value);
}

static const struct cache_kind checkpoint_kind = {CACHE_METADATA, hold_file, release_file};

static void keep_checkpoint(struct request *req, struct digest key, struct source *file)
{
    struct cache_key name = {.kind = &checkpoint_kind, .id = key};
    cache_release(cache_get(req, file->io->cache, &name, file));
}

static void drop_checkpoint(struct io *io, struct digest key)
{
    void *kept = cache_peek(io->cache, &(struct cache_key){.kind = &checkpoint_kind, .id = key});
    if (kept)
        cache_forget(kept);
    cache_release(kept);
}

static struct source *find_checkpoint(struct io *io, struct digest key)
{
    struct kept_checkpoint *kept =
        cache_peek(io->cache, &(struct cache_key){.kind = &checkpoint_kind, .id = key});
    struct source *file = kept ? source_retain(kept->file) : NULL;
    cache_release(kept);
    return file;
}

static bool make_key(struct digest id, struct digest *key, struct error *err)
{
    struct buffer name = {0};
    buffer_put(&name, &id, sizeof id);
    buffer_printf(&name, "scan %s %u %u %zu", GOPFS_VERSION, avformat_version(), avcodec_version(),
                  sizeof(struct record_summary));
    bool ok = digest_of(&name, key, err);
    buffer_free(&name);
    return ok;
}

/* Takes over `*file`, which may be NULL. A damaged one is as good as none. */
static bool read_if_sound(struct request *req, struct source **file, struct scan_record *out)
{
    record_free(out);
    if (!*file || record_read(req, *file, out))
        return true;
    record_free(out);
    source_release(*file);
    *file = NULL;
    return req->error.code == EIO;
}

struct scan_job {
    struct request *req; /* the reader's */
    const struct region *video;
    struct digest key;
    struct source *checkpoint; /* or NULL */
    struct scan_record *record;
    bool has_run, ok;
};

static bool copy_spill(struct request *req, const struct scan_job *job, int descriptor)
{
    uint8_t bytes[COPY_STEP];
    int64_t size = job->record->summary.spill_size;
    for (int64_t at = 0; at < size; at += COPY_STEP) {
        struct range range = {at, min64(at + COPY_STEP, size)};
        if (!region_read_range(req, region_of(job->checkpoint), &hint_direct, range, bytes))
            return false;
        if (!file_write(descriptor, bytes, (size_t)range_length(range), &req->error))
            return false;
    }
    return true;
}

/* Then a checkpoint must not take its place. */
static bool is_complete_by_now(struct request *req, const struct scan_job *job)
{
    struct source *file = disk_cache_open(job->video->source->io->tables, job->key);
    struct scan_record stored = {0};
    read_if_sound(req, &file, &stored);
    bool complete = stored.summary.complete;
    record_free(&stored);
    source_release(file);
    return complete;
}

static bool scan_into(struct request *writing, void *context, int descriptor)
{
    struct scan_job *job = context;
    if (job->has_run) {
        if (!read_if_sound(writing, &job->checkpoint, job->record))
            return false;
    }
    job->has_run = true;
    if (!copy_spill(writing, job, descriptor))
        return false;
    bool resumable;
    job->ok = scan_pass(job->req, job->video, job->key, job->record, descriptor, &resumable);
    request_renew(writing, WRITING_TIME);
    if (!job->ok && (!resumable || is_complete_by_now(writing, job))) {
        writing->error = job->req->error;
        return false;
    }
    return record_write(job->record, descriptor, &writing->error);
}

static void explain_cut(const struct scan_job *job, struct error *err)
{
    if (err->code != ETIMEDOUT)
        return;
    int64_t done = max64(job->record->summary.marks.video.position, 0);
    error_prefix(err, "its first use reads all of it, and trying again goes on from %s of %s",
                 text_of_size(done).text, text_of_size(job->video->length).text);
}

static struct source *scan(struct scan_job *job)
{
    struct digest key = job->key;
    struct request *req = job->req;
    struct io *io = job->video->source->io;
    struct request writing = request_root();
    struct source *file = disk_cache_make(&writing, io->tables, key, scan_into, job);
    if (!file) {
        req->error = writing.error;
        return NULL;
    }
    drop_checkpoint(io, key);
    if (job->ok)
        return file;
    keep_checkpoint(&writing, key, file);
    source_release(file);
    explain_cut(job, &req->error);
    return NULL;
}

/* Another process may have finished it meanwhile. */
static struct source *finish(struct scan_job *job)
{
    struct digest key = job->key;
    struct request *req = job->req;
    struct io *io = job->video->source->io;
    job->checkpoint = disk_cache_open(io->tables, key);
    if (!read_if_sound(req, &job->checkpoint, job->record))
        return NULL;
    if (job->record->summary.complete)
        return source_retain(job->checkpoint);
    struct source *kept = find_checkpoint(io, key);
    if (kept) {
        source_release(job->checkpoint);
        job->checkpoint = kept;
        if (!read_if_sound(req, &job->checkpoint, job->record))
            return NULL;
    }
    struct source *file = scan(job);
    if (!file || record_admit(req, io, &job->record->summary))
        return file;
    source_release(file);
    return NULL;
}

struct source *record_store_get(struct request *req, const struct region *video, struct digest id,
                                struct scan_record *out)
{
    struct io *io = video->source->io;
    struct digest key;
    if (!make_key(id, &key, &req->error))
        return NULL;
    struct source *file = disk_cache_open(io->tables, key);
    if (!read_if_sound(req, &file, out))
        return NULL;
    if (out->summary.complete)
        return file;
    source_release(file);
    struct scan_job job = {.req = req, .video = video, .key = key, .record = out};
    int lock = video->source->persistent ? disk_cache_lock(req, io->tables, key) : -1;
    file = finish(&job);
    disk_cache_unlock(lock);
    source_release(job.checkpoint);
    return file;
}
