/* What a dataset has for a row: its values, its frames and its images. Thread-safe. Errors name the
 * episode. What is cached is given even after the request's deadline. */
#pragma once

#include "core/lerobot/dataset.h"
#include "core/video/location.h"

/* Appends a JSON object and a newline for each of these frames of an episode: the columns that are
 * no images, and `task`. */
bool episode_put_rows(struct request *req, const struct dataset *dataset,
                      const struct episode *episode, struct range frames, struct buffer *out);

/* A camera's window on its video. The caller releases its source, which is open; the video is not,
 * so whether the window fits it shows only later. */
bool episode_video(struct request *req, const struct dataset *dataset,
                   const struct episode *episode, int64_t camera, struct video_location *out);
/* The same by the list of episodes alone, for a description. */
bool episode_stated_video(struct request *req, const struct dataset *dataset,
                          const struct episode *episode, int64_t camera,
                          struct video_location *out);

/* The episode of a row, once its data has confirmed that it starts where the list says. ENOENT if
 * the row is out of range. */
const struct episode *dataset_locate_row(struct request *req, const struct dataset *dataset,
                                         int64_t row);

/* Shows the stored file of a row's image. ENOENT if it has none. */
typedef bool image_visitor(void *context, struct cursor bytes, struct error *err);
bool dataset_visit_image(struct request *req, const struct dataset *dataset, const char *key,
                         int64_t row, image_visitor *visit, void *context);
