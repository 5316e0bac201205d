/* One way to lay a cut out: its container, its sound, its packets' times and the writer's plan. It
 * holds nothing of the video, which may be opened anew between calls. For core/video alone.
 * Immutable once planned. */
#pragma once

#include "core/video/cut_format.h"
#include "core/video/sound.h"
#include "core/video/timeline.h"

/* What all layouts of one cut share. */
struct cut_setting {
    struct cut_container container;
    bool copy_audio;
    bool lacks_audio; /* as that can't be decoded: the request's error has the cause */
    struct cut_pcm pcm;
    struct sound sound; /* what gives that PCM */
};

/* Free the container's description even if this fails. */
bool cut_setting_of(struct request *req, const struct video *video, const struct cut *cut,
                    struct cut_setting *out);

/* All zeros is an empty one. */
struct cut_layout {
    struct timeline timeline;
    struct buffer prefix; /* as in struct cut_request */
    struct cut_plan plan;
};

/* Replaces the timeline and the plan. Free the layout even if this fails. */
bool cut_layout_plan(struct request *req, const struct video *video,
                     const struct cut_setting *setting, const struct timeline_edit *edits,
                     size_t edit_count, struct cut_layout *layout);
void cut_layout_free(struct cut_layout *layout);
size_t cut_layout_cost(const struct cut_layout *layout);

/* `out` comes empty. Free it even if this fails. */
bool cut_layout_section(struct request *req, const struct video *video,
                        const struct cut_setting *setting, const struct cut_layout *layout,
                        int64_t number, struct extents *out);
