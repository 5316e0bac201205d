#include "fs/lib/call.h"

#include "core/base/numbers.h"
#include "fs/tree/tree.h"

#include <stdlib.h>

struct gopfs_request {
    struct request base;
    struct gopfs_error error;
};

gopfs_request *gopfs_request_new(gopfs_request *parent)
{
    gopfs_request *request = malloc(sizeof *request);
    if (!request)
        return NULL;
    request->base = parent ? request_child(&parent->base) : request_root();
    request->error = (struct gopfs_error){.message = request->base.error.text};
    return request;
}

void gopfs_request_free(gopfs_request *request)
{
    free(request);
}

void gopfs_cancel(gopfs_request *request)
{
    request_cancel(&request->base);
}

const struct gopfs_error *gopfs_error(const gopfs_request *request)
{
    return &request->error;
}

struct request call_begin(gopfs_request *request)
{
    return request_child(&request->base);
}

static int public_code(int code)
{
    static const int passed[] = {ENOENT,    ENOTDIR, EISDIR, EACCES, ESTALE, ETIMEDOUT,
                                 ECANCELED, ENOMEM,  ELOOP,  EEXIST, EINVAL};
    for (size_t i = 0; i < COUNT_OF(passed); i++)
        if (code == passed[i])
            return code;
    if (code == EGONE || code == EMISNAMED)
        return ENOENT;
    return code == EUSAGE ? EINVAL : EIO;
}

void call_fail(gopfs_request *request, const struct error *err)
{
    request->base.error = *err;
    request->error.code = public_code(err->code);
    request->error.kind = err->code == EUSAGE ? GOPFS_BAD_USAGE : GOPFS_FAILED;
    request->error.misnamed = err->code == EMISNAMED;
}

void call_fail_lookup(gopfs_request *request, const struct error *err)
{
    call_fail(request, err);
    if (err->code == ENOENT || err->code == EMISNAMED)
        request->error.kind = GOPFS_NO_SUCH_NAME;
}
