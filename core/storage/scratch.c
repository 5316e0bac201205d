#include "core/storage/scratch.h"

#include "core/base/text.h"
#include "core/io/files.h"
#include "core/net/remote.h"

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
    text_take(&output, "file://");
    char *path = path_absolute(output, err);
    if (path)
        path[text_base_name(path) - path] = '\0';
    return path;
}

struct scratch *scratch_new(const char *output, struct error *err)
{
    struct scratch *scratch = allocate(1, sizeof *scratch, err);
    if (!scratch)
        return NULL;
    scratch->draft.file = -1;
    scratch->directory = directory_for(output, err);
    if (scratch->directory && draft_open(&scratch->draft, scratch->directory, 0600, err)) {
        /* A source needs a path, so the file keeps a name where there is no /proc. */
        if (access("/proc/self/fd", X_OK) == 0) {
            int file = draft_take(&scratch->draft);
            scratch->draft.file = file;
        }
        return scratch;
    }
    if (scratch->directory)
        error_prefix(err, "a temporary file in %s", scratch->directory);
    scratch_free(scratch);
    return NULL;
}

void scratch_free(struct scratch *scratch)
{
    if (!scratch)
        return;
    source_release(scratch->source);
    /* The cache of descriptors may keep the file open for long, but need not keep its blocks. */
    while (scratch->source && ftruncate(scratch->draft.file, 0) != 0 && errno == EINTR)
        continue;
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
    char self[32];
    snprintf(self, sizeof self, "/proc/self/fd/%d", scratch->draft.file);
    scratch->source =
        source_new(io, scratch->draft.name ? scratch->draft.name : self, NULL, &req->error);
    if (!scratch->source || !source_open(req, scratch->source, SOURCE_HEAD))
        return error_wrap(&req->error, "a temporary file in %s", scratch->directory);
    *out = (struct region){scratch->source, 0, scratch->source->version.size};
    return true;
}

bool scratch_explain_error(const struct scratch *scratch, struct error *err)
{
    if (err->code == ENOSPC || err->code == EDQUOT || err->code == EFBIG)
        error_prefix(err, "a temporary file in %s", scratch->directory);
    return false;
}
