#include "core/video/cut_format.h"

#include "core/base/text.h"

static const char *const suffixes[] = {[CUT_MP4] = ".mp4"};

bool cut_format_of_suffix(const char *suffix, enum cut_format *out)
{
    for (size_t format = CUT_MP4; format < COUNT_OF(suffixes); format++) {
        if (text_is(suffix, suffixes[format])) {
            *out = (enum cut_format)format;
            return true;
        }
    }
    return false;
}

bool cut_usual_suffix(struct request *req, const struct video *video, const char **suffix)
{
    (void)req;
    (void)video;
    *suffix = suffixes[CUT_MP4];
    return true;
}
