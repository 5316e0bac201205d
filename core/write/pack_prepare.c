#include "core/write/pack_prepare.h"

#include "core/container/mp4/box.h"
#include "core/container/mp4/locate.h"
#include "core/media/packets.h"
#include "core/media/remux.h"
#include "core/media/truncation.h"
#include "core/video/scan.h"
#include "core/write/pack_check.h"
#include "core/write/transcode.h"

#include <assert.h>
#include <stdlib.h>

enum { DEFAULT_FPS = 30 };

struct preparation {
    const struct pack_request *how;
    const struct pack_inputs *inputs;
    const struct pack_input *input;
    struct prepared_video *out;
    double weight;      /* of a byte of this step, in the progress */
    bool hides_sets;    /* its parameter sets change once in band, and no index will say so */
    const char *origin; /* the container that it was remuxed from, or NULL */
};

static void advance(void *context, int64_t bytes)
{
    struct preparation *task = context;
    double done = task->weight * (double)bytes;
    task->out->credited += done;
    progress_advance(&task->how->progress, done, done);
}

static bool add_error_name(const struct preparation *task, struct error *err)
{
    if (task->input->kind == INPUT_PACKED)
        error_prefix(err, "video %td", task->input - task->inputs->items);
    return error_wrap(err, "%s", task->input->name);
}

/* libavformat would take a pack for its first video. */
static bool check_video_file(struct request *req, const struct region *video)
{
    bool is_pack;
    if (!pack_detect(req, video->source, &is_pack))
        return false;
    if (is_pack)
        return error_set(&req->error, EREFUSED,
                         "it is a pack, not a video; see --reindex and gopfs merge");
    return truncation_check(req, video);
}

static bool is_plain_mp4(struct request *req, const struct region *video, bool *plain)
{
    struct located located;
    bool ok = locate_moov(req, video, NULL, &located);
    if (ok)
        *plain = !located.moov.failed && box_find(located.moov, "mvex").failed;
    located_free(&located);
    return ok;
}

static bool choose_storage(struct request *req, const struct preparation *task)
{
    const struct pack_input *input = task->input;
    if (input->kind == INPUT_VIDEO) {
        if (!check_video_file(req, &input->video))
            return false;
    }
    task->out->storage = pack_request_encodes(task->how) ? STORED_ENCODED : STORED_COPIED;
    if (!task->how->remux)
        return true;
    bool plain;
    if (!is_plain_mp4(req, &input->video, &plain))
        return false;
    if (!plain)
        task->out->storage = STORED_REMUXED;
    return true;
}

static void warn_of_streams(const struct preparation *task, int lost)
{
    if (lost > 0)
        log_warning(&task->how->io->log,
                    "%s: left out %d stream%s: only the first video and audio streams are kept",
                    task->input->name, lost, lost > 1 ? "s" : "");
}

/* Counts the streams that a copy leaves out, and checks that the video is all there. */
static bool check_streams(struct request *req, struct preparation *task, int *lost)
{
    const struct region *video = &task->input->video;
    struct demux *demux = demux_open(req, video, DEMUX_STREAM_INFO);
    if (!demux)
        return false;
    task->origin = demux->format->iformat->name;
    bool has_audio = false;
    for (unsigned i = 0; i < demux->format->nb_streams; i++)
        has_audio |= demux->format->streams[i]->codecpar->codec_type == AVMEDIA_TYPE_AUDIO;
    *lost = (int)demux->format->nb_streams - 1 - has_audio;
    bool ok = truncation_check_frames(demux->video, video->length, &req->error);
    demux_free(demux);
    return ok;
}

static bool remux(struct request *req, struct preparation *task, int descriptor)
{
    const struct pack_input *input = task->input;
    int lost;
    if (!check_streams(req, task, &lost))
        return false;
    const char *lost_audio;
    if (!remux_write(req, &input->video, descriptor, &lost_audio))
        return false;
    warn_of_streams(task, lost);
    if (lost_audio)
        log_warning(&task->how->io->log, "%s: left out its audio, as MP4 cannot hold this %s",
                    input->name, lost_audio);
    return true;
}

static bool transcode(struct request *req, struct preparation *task, int descriptor)
{
    if (task->how->frame_rate.num)
        log_warning(&task->how->io->log,
                    "--fps is for images and raw frames; a video keeps its times");
    struct transcode how = {.encoding = task->how->encoding, .progress = advance, .context = task};
    struct transcoded result;
    if (!transcode_write(req, &task->input->video, &how, descriptor, &result))
        return false;
    warn_of_streams(task, result.lost_streams);
    return true;
}

static bool write_payload(struct request *req, struct preparation *task, int descriptor)
{
    const struct pack_request *how = task->how;
    const struct pack_input *input = task->input;
    struct stills stills = {
        .io = how->io,
        .encoding = how->encoding,
        .frame_rate = how->frame_rate.num ? how->frame_rate : (AVRational){DEFAULT_FPS, 1},
        .descriptor = descriptor,
        .progress = advance,
        .context = task,
    };
    /* Their errors come with a name. */
    if (input->kind == INPUT_IMAGES)
        return stills_encode_images(req, &stills, input->name,
                                    task->inputs->files + input->first_file,
                                    (int64_t)input->file_count);
    bool ok;
    if (input->kind == INPUT_RAW)
        ok = stills_encode_raw(req, &stills, how->raw_descriptor, &how->raw);
    else if (task->out->storage == STORED_ENCODED)
        ok = transcode(req, task, descriptor);
    else
        ok = remux(req, task, descriptor);
    if (!ok)
        return add_error_name(task, &req->error);
    return true;
}

static bool make_payload(struct request *req, struct preparation *task)
{
    struct prepared_video *out = task->out;
    out->scratch = scratch_new(task->how->output, &req->error);
    if (!out->scratch)
        return false;
    if (!write_payload(req, task, scratch_descriptor(out->scratch)))
        return scratch_explain_error(out->scratch, &req->error);
    return scratch_read(req, out->scratch, task->how->io, &out->payload);
}

static bool take_scan(struct request *req, struct preparation *task, const struct scan *scan)
{
    struct prepared_video *out = task->out;
    out->frames = scan->frame_count;
    out->obstacle = scan->obstacle;
    if (scan->keyframes) {
        out->keyframes = scan->keyframes->count;
        if (!index_write(req, scan->keyframes, out->payload.length, task->how->format, &out->index))
            return false;
    }
    task->hides_sets = scan->hidden_sets && (!scan->keyframes || task->how->format == INDEX_NONE);
    return true;
}

static bool make_index(struct request *req, struct preparation *task)
{
    struct scan scan = {0};
    bool ok = scan_video_with_progress(req, &task->out->payload, advance, task, &scan);
    if (ok)
        ok = take_scan(req, task, &scan);
    bool is_new = task->input->kind == INPUT_VIDEO && task->out->storage != STORED_ENCODED;
    if (ok && (is_new || scan.several_edits))
        ok = pack_check(req, &task->out->payload, &scan,
                        task->origin ? task->origin : scan.container);
    keyframes_free(scan.keyframes);
    if (!ok)
        return add_error_name(task, &req->error);
    return true;
}

/* A remux puts the sets in force in front of every keyframe. */
static bool repeat_sets(struct request *req, struct preparation *task)
{
    struct prepared_video *out = task->out;
    struct log *log = &task->how->io->log;
    if (task->input->kind != INPUT_VIDEO) {
        log_warning(log,
                    "%s: its parameter sets change once in band, and it has no index to say so; "
                    "read it remotely only with -o check_keyframes",
                    task->input->name);
        return true;
    }
    log_warning(log, "%s: remuxed, as its parameter sets change once in band and no index says so",
                task->input->name);
    int64_t frames = out->frames;
    buffer_free(&out->index);
    out->keyframes = 0;
    out->storage = STORED_REMUXED;
    task->weight = 0;
    if (!make_payload(req, task))
        return false;
    if (!make_index(req, task))
        return false;
    if (out->frames == frames)
        return true;
    error_format(&req->error, EREFUSED, "a remux would show frames that it hides" CURE_BY_ENCODING);
    return add_error_name(task, &req->error);
}

bool pack_prepare(struct request *req, const struct pack_request *how,
                  const struct pack_inputs *inputs, size_t number, struct prepared_video *out)
{
    assert(number < inputs->count);
    const struct pack_input *input = &inputs->items[number];
    *out = (struct prepared_video){.storage = STORED_COPIED, .payload = input->video};
    if (how->reindex && how->format == INDEX_NONE)
        return true;
    struct preparation task = {
        .how = how, .inputs = inputs, .input = input, .out = out, .weight = 1};
    if (!choose_storage(req, &task))
        return add_error_name(&task, &req->error);
    if (out->storage != STORED_COPIED) {
        if (!make_payload(req, &task))
            return false;
    }
    /* Indexing takes no time at all beside encoding. */
    task.weight = out->storage == STORED_ENCODED ? 0 : 1 - COPY_SHARE;
    if (!make_index(req, &task))
        return false;
    if (task.hides_sets && !out->scratch)
        return repeat_sets(req, &task);
    return true;
}

void prepared_video_free(struct prepared_video *video)
{
    buffer_free(&video->index);
    scratch_free(video->scratch);
    video->scratch = NULL;
}
