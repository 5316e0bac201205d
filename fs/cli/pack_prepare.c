#include "fs/cli/pack_job.h"

#include "core/media/remux.h"
#include "core/media/scan.h"
#include "core/media/transcode.h"
#include "core/media/truncation.h"
#include "core/mp4/box.h"
#include "core/video/locate.h"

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
    progress_add(&task->job->progress, done, done);
}

/* libavformat would take a pack for its first video. */
static bool refuse_pack(struct source *source, struct error *err)
{
    bool is_pack;
    return pack_detect(source, &is_pack, err) &&
           (!is_pack ||
            error_set(err, EREFUSED, "it is a pack, not a video; see --reindex and gopfs merge"));
}

static bool is_plain_mp4(const struct region *video, bool *plain, struct error *err)
{
    struct located located;
    bool ok = locate_moov(video, NULL, &located, err);
    *plain = ok && !located.moov.failed && box_find(located.moov, "mvex").failed;
    located_free(&located);
    return ok;
}

static bool choose_treatment(const struct task *task, struct error *err)
{
    const struct pack_options *options = &task->job->options;
    struct input *input = task->input;
    if (input->kind == INPUT_VIDEO &&
        (!refuse_pack(input->payload.source, err) || !truncation_check(&input->payload, err)))
        return false;
    bool plain = true;
    if (options->remux && !is_plain_mp4(&input->payload, &plain, err))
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
static bool survey_streams(const struct region *video, int *count, struct error *err)
{
    struct demux *demux = demux_open(video, DEMUX_STREAM_INFO, err);
    if (!demux)
        return false;
    bool has_audio = false;
    for (unsigned i = 0; i < demux->format->nb_streams; i++)
        has_audio |= demux->format->streams[i]->codecpar->codec_type == AVMEDIA_TYPE_AUDIO;
    *count = (int)demux->format->nb_streams - 1 - has_audio;
    bool ok = truncation_check_frames(demux->video, video->length, err);
    demux_free(demux);
    return ok;
}

static bool remux(const struct task *task, int descriptor, struct error *err)
{
    const struct input *input = task->input;
    struct remux_map map;
    int further;
    if (!survey_streams(&input->payload, &further, err) ||
        !remux_write(&input->payload, descriptor, &map, err))
        return false;
    free(map.sync_positions);
    warn_of_streams(task, further);
    if (*map.lost_audio)
        log_warning(&task->io->log, "%s: left out its audio, as MP4 cannot hold this %s",
                    input->name, map.lost_audio);
    return true;
}

static bool transcode(struct task *task, int descriptor, struct error *err)
{
    struct transcode how = {
        .encoding = task->job->options.encoding, .progress = advance, .context = task};
    struct transcoded result;
    if (cli_flag(task->job->call, "fps"))
        log_warning(&task->io->log, "--fps is for images and raw frames; a video keeps its times");
    if (!transcode_write(&task->input->payload, &how, descriptor, &result, err))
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

static bool write_payload(struct task *task, int descriptor, struct error *err)
{
    const struct pack_options *options = &task->job->options;
    const struct input *input = task->input;
    struct stills stills = {task->io,   options->encoding, options->frame_rate,
                            descriptor, advance,           task};
    if (input->kind == INPUT_IMAGES)
        return stills_encode_images(&stills, input->name, task->job->files + input->first_file,
                                    (int64_t)input->file_count, err);
    if (input->kind == INPUT_RAW)
        return stills_encode_raw(&stills, STDIN_FILENO, &options->raw, err) || fail(task, err);
    if (input->treatment == ENCODED)
        return transcode(task, descriptor, err) || fail(task, err);
    return remux(task, descriptor, err) || fail(task, err);
}

static bool make_payload(struct task *task, struct error *err)
{
    struct input *input = task->input;
    input->scratch = scratch_new(task->job->options.output, err);
    if (!input->scratch)
        return false;
    if (!write_payload(task, scratch_descriptor(input->scratch), err))
        return scratch_blame(input->scratch, err);
    return scratch_read(input->scratch, task->io, &input->payload, err);
}

static bool make_index(struct task *task, struct error *err)
{
    struct input *input = task->input;
    struct scan scan = {0};
    bool ok = scan_video_with_progress(&input->payload, advance, task, &scan, err) &&
              (!scan.keyframes || index_write(scan.keyframes, input->payload.length,
                                              task->job->options.format, &input->index, err));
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

bool pack_prepare(struct job *job, struct input *input, struct error *err)
{
    if (job->options.reindex && job->options.format == INDEX_NONE)
        return true;
    struct task task = {job, input, job->call->io, 1};
    if (!choose_treatment(&task, err))
        return fail(&task, err);
    if (input->treatment != COPIED && !make_payload(&task, err))
        return false;
    /* Indexing takes no time at all beside encoding. */
    task.weight = input->treatment == ENCODED ? 0 : 1 - COPY_SHARE;
    return make_index(&task, err) || fail(&task, err);
}
