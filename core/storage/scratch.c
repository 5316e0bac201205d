#include "core/storage/scratch.h"

#include "core/base/text.h"
#include "core/io/files.h"
#include "core/storage/path.h"
#include "core/storage/storage.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct scratch {
    struct draft draft;
    char *directory;
    struct source *source;
};

static char *directory_for(const char *output, struct error *err)
{
    if (uri_is_remote(output)) {
        const char *chosen = getenv("TMPDIR");
        return text_copy(chosen && *chosen ? chosen : "/var/tmp", err);
    }
    char *path = path_of_uri(output, err);
    if (path)
        path[text_base_name(path) - path] = '\0';
    return path;
}

static bool add_directory(const struct scratch *scratch, struct error *err)
{
    return error_wrap(err, "a temporary file in %s", scratch->directory);
}

static bool open_draft(struct scratch *scratch, const char *output, struct error *err)
{
    scratch->directory = directory_for(output, err);
    if (!scratch->directory)
        return false;
    if (!draft_open(&scratch->draft, scratch->directory, 0600, err))
        return add_directory(scratch, err);
    /* A source needs a path, so the file keeps a name where there is no /proc. */
    if (access("/proc/self/fd", X_OK) == 0)
        draft_unlink(&scratch->draft);
    return true;
}

static void give_back_blocks(int file)
{
    while (ftruncate(file, 0) != 0)
        if (errno != EINTR)
            return;
}

struct scratch *scratch_new(const char *output, struct error *err)
{
    struct scratch *scratch = allocate(1, sizeof *scratch, err);
    if (!scratch)
        return NULL;
    scratch->draft.file = -1;
    if (!open_draft(scratch, output, err)) {
        scratch_free(scratch);
        return NULL;
    }
    return scratch;
}

void scratch_free(struct scratch *scratch)
{
    if (!scratch)
        return;
    source_release(scratch->source);
    /* The cache of descriptors may keep the file open for long, but need not keep its blocks. */
    if (scratch->source)
        give_back_blocks(scratch->draft.file);
    draft_close(&scratch->draft);
    free(scratch->directory);
    free(scratch);
}

int scratch_descriptor(const struct scratch *scratch)
{
    return scratch->draft.file;
}

bool scratch_read(struct request *req, struct scratch *scratch, struct io *io, struct region *out)
{
    assert(!scratch->source);
    char self[32];
    snprintf(self, sizeof self, "/proc/self/fd/%d", scratch->draft.file);
    const char *path = scratch->draft.name ? scratch->draft.name : self;
    scratch->source = source_new(io, path, NULL, &req->error);
    if (!scratch->source)
        return add_directory(scratch, &req->error);
    if (!source_open(req, scratch->source, SOURCE_HEAD))
        return add_directory(scratch, &req->error);
    *out = *region_of(scratch->source);
    return true;
}

bool scratch_explain_error(const struct scratch *scratch, struct error *err)
{
    if (err->code == ENOSPC || err->code == EDQUOT || err->code == EFBIG)
        return add_directory(scratch, err);
    return false;
}
