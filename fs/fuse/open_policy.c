#include "fs/fuse/open_policy.h"

#include "core/base/text.h"

enum { GOP_FILES_TO_DECIDE = 32 };
/* Each read of a direct file is a trip, and numpy.load makes five. */
enum { LEAST_DIRECT_SIZE = 64 << 10 };

enum open_way open_policy_choose(struct open_policy *policy, const struct inode *file)
{
    enum open_way plainest = policy->optional ? OPEN_UNASKED : OPEN_CACHED;
    if (!policy->maps_direct_files)
        return plainest;
    struct gopfs_stat status;
    gopfs_stat(file->node, &status);
    if (status.decoded && status.size >= LEAST_DIRECT_SIZE) {
        policy->decodes = true;
        return OPEN_DIRECT;
    }
    if (policy->decodes || !text_is(file->key.parent->name, "gops"))
        return OPEN_CACHED;
    return ++policy->gop_files < GOP_FILES_TO_DECIDE ? OPEN_CACHED : plainest;
}
