#include "core/video/properties.h"

#include "core/video/open_video.h"

struct digest video_id(const struct video *video)
{
    return video->id;
}

struct io *video_io(const struct video *video)
{
    return video->location.bytes.source->io;
}

int64_t video_stored_size(const struct video *video)
{
    return video->location.bytes.length;
}

int64_t video_frame_count(const struct video *video)
{
    return video->edits.frame_count;
}

int64_t video_edit_end(const struct video *video, int64_t frame)
{
    return edits_end_of(&video->edits, frame);
}

const struct video_picture *video_picture(const struct video *video)
{
    return &video->picture;
}

void video_size(const struct video *video, int *width, int *height)
{
    const struct video_picture *picture = &video->picture;
    *width = picture->orientation.transpose ? picture->height : picture->width;
    *height = picture->orientation.transpose ? picture->width : picture->height;
}

struct video_audio video_audio(const struct video *video)
{
    const struct track *track = video->track;
    return (struct video_audio){.present = track->has_audio, .problem = track->audio_problem};
}
