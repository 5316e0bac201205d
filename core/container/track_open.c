#include "core/container/track_open.h"

#include "core/container/mp4/mp4_track.h"
#include "core/container/scan/scan_track.h"

struct track *track_open(struct request *req, const struct region *bytes, struct digest id,
                         const struct keyframes *index, struct buffer *first_bytes)
{
    struct track *track;
    if (!mp4_track_open(req, bytes, index, first_bytes, &track))
        return NULL;
    if (track)
        return track;
    return scan_track_open(req, bytes, id);
}
