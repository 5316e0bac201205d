/* What a page or a card says of a directory. It is read from the tree's own files. */
#pragma once

#include "core/base/json.h"
#include "fs/tree/node.h"

/* Sets the member `kind`, and `about` to the JSON file that such a directory has of itself:
 *   video    meta.json; `poster` is a keyframe to show
 *   pack, blob, snapshot, episode
 *   dataset  meta/info.json; `episodes` is the name of their directory
 *   episodes, table, level (of a table), folder, other: these have none */
bool summary_put(struct request *req, struct node *directory, json_t **object);

/* The same with `page`, and for a directory that holds videos with `cover`: the summary and `path`
 * of its first, or the `error` on the way there, unless a short search finds neither. */
bool summary_put_card(struct request *req, struct node *directory, json_t **object);

/* Whether the entry is an episode with `text` in one of its tasks. It opens no video. */
bool summary_has_task(struct request *req, struct node *directory, const char *name,
                      const char *text, bool *has);
