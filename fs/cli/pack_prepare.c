#include "fs/cli/pack_job.h"

#include "core/container/mp4/box.h"
#include "core/container/mp4/locate.h"
#include "core/media/remux.h"
#include "core/media/truncation.h"
#include "core/video/scan.h"
#include "core/write/transcode.h"

#include <stdlib.h>
#include <unistd.h>

struct task {
    struct job *job;
    struct input *input;
    struct io *io;
    double weight; /* of a byte of this step, in the progress */
};

static void advance(void *context, int64_t bytes)
{
    struct task *task = context;
    double done = task->weight * (double)bytes;
    task->input->credited += done;
    progress_line_add(&task->job->progress, done, done);
}

/* libavformat would take a pack for its first video. */
static bool refuse_pack(struct request *req, struct source *source)
{
    bool is_pack;
    return pack_detect(req, source, &is_pack) &&
           (!is_pack || error_set(&req->error, EREFUSED,
                                  "it is a pack, not a video; see --reindex and gopfs merge"));
}

static bool is_plain_mp4(struct request *req, const struct region *video, bool *plain)
{
    struct located located;
    bool ok = locate_moov(req, video, NULL, &located);
    *plain = ok && !located.moov.failed && box_find(located.moov, "mvex").failed;
    located_free(&located);
    return ok;
}

static bool choose_treatment(struct request *req, const struct task *task)
{
    const struct pack_options *options = &task->job->options;
    struct input *input = task->input;
    if (input->kind == INPUT_VIDEO &&
        (!refuse_pack(req, input->payload.source) || !truncation_check(req, &input->payload)))
        return false;
    bool plain = true;
    if (options->remux && !is_plain_mp4(req, &input->payload, &plain))
        return false;
    input->treatment = options->encoding.codec != AV_CODEC_ID_NONE ? ENCODED
                       : plain                                     ? COPIED
                                                                   : REMUXED;
    return true;
}

static void warn_of_streams(const struct task *task, int lost)
{
    if (lost > 0)
        log_warning(&task->io->log,
                    "%s: left out %d stream%s: only the first video and audio streams are kept",
                    task->input->name, lost, lost > 1 ? "s" : "");
}

/* Counts the streams that a copy leaves out, and checks that the video is all there. */
static bool survey_streams(struct request *req, const struct region *video, int *count)
{
    struct demux *demux = demux_open(req, video, DEMUX_STREAM_INFO);
    if (!demux)
        return false;
    bool has_audio = false;
    for (unsigned i = 0; i < demux->format->nb_streams; i++)
        has_audio |= demux->format->streams[i]->codecpar->codec_type == AVMEDIA_TYPE_AUDIO;
    *count = (int)demux->format->nb_streams - 1 - has_audio;
    bool ok = truncation_check_frames(demux->video, video->length, &req->error);
    demux_free(demux);
    return ok;
}

static bool remux(struct request *req, const struct task *task, int descriptor)
{
    const struct input *input = task->input;
    struct remux_map map;
    int further;
    if (!survey_streams(req, &input->payload, &further) ||
        !remux_write(req, &input->payload, descriptor, &map))
        return false;
    free(map.sync_positions);
    warn_of_streams(task, further);
    if (*map.lost_audio)
        log_warning(&task->io->log, "%s: left out its audio, as MP4 cannot hold this %s",
                    input->name, map.lost_audio);
    return true;
}

static bool transcode(struct request *req, struct task *task, int descriptor)
{
    struct transcode how = {
        .encoding = task->job->options.encoding, .progress = advance, .context = task};
    struct transcoded result;
    if (cli_flag(task->job->call, "fps"))
        log_warning(&task->io->log, "--fps is for images and raw frames; a video keeps its times");
    if (!transcode_write(req, &task->input->payload, &how, descriptor, &result))
        return false;
    warn_of_streams(task, result.lost_streams);
    return true;
}

static bool fail(const struct task *task, struct error *err)
{
    const struct input *input = task->input;
    if (input->kind == INPUT_PACKED)
        error_prefix(err, "video %td", input - task->job->inputs);
    return error_wrap(err, "%s", input->name);
}

static bool write_payload(struct request *req, struct task *task, int descriptor)
{
    const struct pack_options *options = &task->job->options;
    const struct input *input = task->input;
    struct stills stills = {task->io,   options->encoding, options->frame_rate,
                            descriptor, advance,           task};
    if (input->kind == INPUT_IMAGES)
        return stills_encode_images(req, &stills, input->name, task->job->files + input->first_file,
                                    (int64_t)input->file_count);
    if (input->kind == INPUT_RAW)
        return stills_encode_raw(req, &stills, STDIN_FILENO, &options->raw) ||
               fail(task, &req->error);
    if (input->treatment == ENCODED)
        return transcode(req, task, descriptor) || fail(task, &req->error);
    return remux(req, task, descriptor) || fail(task, &req->error);
}

static bool make_payload(struct request *req, struct task *task)
{
    struct input *input = task->input;
    input->scratch = scratch_new(task->job->options.output, &req->error);
    if (!input->scratch)
        return false;
    if (!write_payload(req, task, scratch_descriptor(input->scratch)))
        return scratch_explain_error(input->scratch, &req->error);
    return scratch_read(req, input->scratch, task->io, &input->payload);
}

static bool make_index(struct request *req, struct task *task)
{
    struct input *input = task->input;
    struct scan scan = {0};
    bool ok = scan_video_with_progress(req, &input->payload, advance, task, &scan) &&
              (!scan.keyframes || index_write(req, scan.keyframes, input->payload.length,
                                              task->job->options.format, &input->index));
    if (ok && scan.hidden_sets)
        log_warning(&task->io->log,
                    "%s: its parameter sets change once in band, so later GOPs may decode wrongly; "
                    "cure it with gopfs rewrite",
                    input->name);
    input->frames = scan.frame_count;
    input->keyframes = scan.keyframes ? scan.keyframes->count : 0;
    input->obstacle = scan.obstacle;
    keyframes_free(scan.keyframes);
    return ok;
}

bool pack_prepare(struct request *req, struct job *job, struct input *input)
{
    if (job->options.reindex && job->options.format == INDEX_NONE)
        return true;
    struct task task = {job, input, job->call->io, 1};
    if (!choose_treatment(req, &task))
        return fail(&task, &req->error);
    if (input->treatment != COPIED && !make_payload(req, &task))
        return false;
    /* Indexing takes no time at all beside encoding. */
    task.weight = input->treatment == ENCODED ? 0 : 1 - COPY_SHARE;
    return make_index(req, &task) || fail(&task, &req->error);
}
