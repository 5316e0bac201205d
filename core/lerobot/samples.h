/* What a dataset has for a row: its values, its frames and its images. Thread-safe. Errors name the
 * episode. What is cached is given even after the request's deadline. */
#pragma once

#include "core/lerobot/frames.h"
#include "core/video/location.h"

/* Appends a JSON object and a newline for each of these frames of an episode: the columns that are
 * no images, and `task`. */
bool episode_put_rows(struct request *req, const struct dataset *dataset,
                      const struct episode *episode, struct range frames, struct buffer *out);

/* Consecutive frames. The caller releases the video's source, which is open. */
struct frame_stretch {
    struct video_location video;
    int64_t first_frame, count;
};

/* The frames of the first of `rows`, which count from the episode's start, and of some after it.
 * They are in the episode's window, or if its rows skip or repeat frames in the whole video. */
bool episode_find_frames(struct request *req, const struct episode_camera *of, struct range rows,
                         struct frame_stretch *out);

/* The episode's window, whose frame N is that of its row N. The caller releases its source. */
bool episode_video(struct request *req, const struct episode_camera *of,
                   struct video_location *out);

/* The episode of a row, once its data has confirmed that it starts where the list says. ENOENT if
 * the row is out of range. */
const struct episode *dataset_locate_row(struct request *req, const struct dataset *dataset,
                                         int64_t row);

/* Shows the stored file of a row's image. ENOENT if it has none. */
typedef bool image_visitor(void *context, struct cursor bytes, struct error *err);
bool dataset_visit_image(struct request *req, const struct dataset *dataset, const char *key,
                         int64_t row, image_visitor *visit, void *context);
