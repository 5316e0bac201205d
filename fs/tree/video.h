/* A video's directory: its stored bytes, the JSON files that describe it, and `gops/`, `clips/` and
 * `frames/`. It is the same wherever the video lies. The video is opened only when a name needs it,
 * and is held only during a call. */
#pragma once

#include "core/video/video.h"
#include "fs/tree/node.h"

/* No I/O. A `number` of -1 means all of the source, which need not be open. */
struct node *video_node(struct node_slot slot, const struct video_location *location,
                        struct error *err);

/* Whether it is the directory of a video. */
bool node_is_video(const struct node *node);
/* Where the video lies, for its directory or a node below that. It may take opening the source. The
 * location is valid while the node is held. */
bool node_video(struct request *req, struct node *node, struct video_location *location);
