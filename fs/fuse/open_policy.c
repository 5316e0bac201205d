#include "fs/fuse/open_policy.h"

#include "core/base/text.h"
#include "core/base/thread.h"

#include <string.h>

enum { GOP_FILES_TO_DECIDE = 32 };
/* A smaller file takes one trip through the page cache, and a direct one takes at least two. */
enum { LEAST_DIRECT_SIZE = 64 << 10 };
/* A smaller file comes in one READ, also for POSIX_FADV_WILLNEED. Decoding straight into that
 * spares a copy and two changes of thread. But an idle core had better decode during the reader's
 * trips. */
enum { LEAST_EARLY_SIZE = 1 << 20 };
enum { NPY_HEADER_BYTES = 128 };

static bool is_direct(const struct open_policy *policy, const struct inode *file, int64_t cached)
{
    if (!policy->maps_direct_files)
        return false;
    struct gopfs_stat status;
    gopfs_stat(file->node, &status);
    return status.uncached ||
           (status.decoded && status.size >= LEAST_DIRECT_SIZE && cached < status.size);
}

enum open_way open_policy_choose(struct open_policy *policy, const struct inode *file,
                                 int64_t cached)
{
    enum open_way plainest = policy->optional ? OPEN_UNASKED : OPEN_CACHED;
    if (!policy->maps_direct_files)
        return plainest;
    if (is_direct(policy, file, cached)) {
        policy->has_direct = true;
        return OPEN_DIRECT;
    }
    if (policy->has_direct || !text_is(file->key.parent->name, "gops"))
        return OPEN_CACHED;
    return ++policy->gop_files < GOP_FILES_TO_DECIDE ? OPEN_CACHED : plainest;
}

bool open_policy_starts_early(const struct open_policy *policy, const struct inode *file)
{
    struct gopfs_stat status;
    gopfs_stat(file->node, &status);
    return status.size >= LEAST_EARLY_SIZE || policy->reads + 1 < processor_count();
}

/* Python and stdio size their buffers by it. With the header's size, numpy.load reads just that,
 * and then the pixels in one piece: two trips in place of five. */
int open_policy_block_size(const struct open_policy *policy, const struct inode *file)
{
    const char *extension = strrchr(file->name, '.');
    bool is_array = extension && text_is(extension, ".npy");
    return is_array && is_direct(policy, file, 0) ? NPY_HEADER_BYTES : 0;
}
