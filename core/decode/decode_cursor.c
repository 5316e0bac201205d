#include "core/decode/decode_cursor.h"

#include "core/base/text.h"
#include "core/container/mp4/box.h"
#include "core/media/decoder.h"
#include "core/video/codec.h"
#include "core/video/payload.h"
#include "core/video/random_access.h"

/* The rest of a GOP comes with the first of its frames that is wanted, if it is no larger. */
#define CHEAP_REST MIB(1)

/* Videos of one dataset differ in their bit rate box and in nothing else that a decoder sees. */
static bool setup_of(const struct video *video, int64_t description, struct digest *out,
                     struct error *err)
{
    const struct description *its = &video->movie.video.descriptions[description];
    struct cursor entry = cursor_at(its->entry, 4),
                  fixed = cursor_take(&entry, VISUAL_ENTRY_SIZE - 4);
    struct buffer content = {0};
    buffer_put(&content, fixed.data, fixed.left);
    for (struct box box; box_next(&entry, &box);)
        if (!text_is(box.type, "btrt"))
            buffer_put(&content, box.whole.data, box.whole.left);
    buffer_put_le(&content, (uint64_t)video->order.depth, 4);
    /* Older codecs carry state in their packets that outlives a restart. */
    if (its->nal.codec == NAL_NONE && !text_is(its->type, "av01") && !text_is(its->type, "vp09"))
        buffer_put(&content, &video->id, sizeof video->id);
    bool ok = digest_of(&content, out, err);
    buffer_free(&content);
    return ok;
}

static int64_t end_of_gop(const struct samples *samples, int64_t sample)
{
    int64_t next = samples_sync_before(samples, sample) + 1;
    return (next < samples->sync_count ? samples_sync(samples, next) : samples->count) - 1;
}

static struct fetch_plan plan_of(const struct video *video, const struct selection *selection,
                                 bool in_order)
{
    const struct samples *samples = video_samples(video);
    int64_t last = start_last_needed(video, selection);
    /* A leading picture is stored in the next GOP, whose rest is of no use to its own. */
    int64_t end = end_of_gop(samples, video->may_refresh ? last : selection->first);
    int64_t rest = samples_at(samples, end).offset - samples_at(samples, last).offset;
    bool whole = video->media.source->remote && end > last && (in_order || rest <= CHEAP_REST);
    return payload_plan(video, selection->first, whole ? end : last);
}

/* An array's samples are known, so they come in one request and start no readahead. They include
 * those that the decoder wants to see before it gives up the last frame. */
static struct fetch_plan plan_of_array(const struct video *video, const struct selection *selection,
                                       int64_t frames)
{
    struct range ranks = {selection->wanted.start, selection->wanted.start + frames};
    int64_t last =
        selection_of(&video->order, ranks).last + video->order.depth + video->order_unproven;
    struct fetch_plan plan =
        payload_plan(video, selection->first, min64(last, video_samples(video)->count - 1));
    plan.next = -1;
    return plan;
}

bool target_prepare(struct request *req, struct video *video, int64_t frame, int64_t array_end,
                    bool in_order, struct target *out)
{
    *out = (struct target){.video = video, .in_order = in_order};
    if (!start_select(req, video, (struct frames){frame, frame + 1}, &out->selection))
        return false;
    const struct samples *samples = video_samples(video);
    bool remote = video->media.source->remote;
    out->plan = remote && array_end > frame
                    ? plan_of_array(video, &out->selection, array_end - frame)
                    : plan_of(video, &out->selection, in_order);
    struct sample last = samples_at(samples, out->selection.last);
    uint8_t byte;
    struct piece piece = {{last.offset, last.offset + min64(last.size, 1)}, &byte};
    return setup_of(video, samples_at(samples, out->selection.first).description, &out->setup,
                    &req->error) &&
           (!remote || payload_read_pieces(req, video, &out->plan, &piece, 1));
}

void decode_cursor_close(struct decode_cursor *playhead)
{
    decoder_free(playhead->decoder);
    if (playhead->converter)
        converter_free(playhead->converter);
    buffer_free(&playhead->packet);
    *playhead = (struct decode_cursor){0};
}

bool decode_cursor_reaches(const struct decode_cursor *playhead, const struct target *target)
{
    int64_t rank = target->selection.wanted.start;
    if (!playhead->kept || !digest_equal(playhead->video, target->video->id))
        return false;
    return rank == playhead->kept_rank || (!playhead->drained && rank > playhead->latest &&
                                           target->selection.first <= playhead->next &&
                                           digest_equal(playhead->setup, target->setup));
}

static bool reset_decoder(struct request *req, struct decode_cursor *playhead,
                          const struct video *video, int64_t description)
{
    struct digest setup;
    if (!setup_of(video, description, &setup, &req->error))
        return false;
    if (playhead->decoder && !playhead->tainted && digest_equal(playhead->setup, setup)) {
        decoder_restart(playhead->decoder);
        return true;
    }
    decoder_free(playhead->decoder);
    struct demux *demux = codec_describe(req, video, description, false);
    playhead->decoder =
        demux ? decoder_new(demux->video->codecpar, video->order.depth, &req->error) : NULL;
    playhead->setup = setup;
    playhead->tainted = video_nal(video, description)->needs_x264_note;
    demux_free(demux);
    return playhead->decoder != NULL;
}

/* Goes to a keyframe, and leaves in `packet` what must stand in front of it. Unlike a cut, whose
 * size is fixed, it can step back as far as it takes. */
static bool restart(struct request *req, struct decode_cursor *playhead,
                    const struct target *target)
{
    struct video *video = target->video;
    struct selection selection = target->selection;
    struct start start = {0};
    bool ok;
    while ((ok = request_check(req) && start_read(req, video, &target->plan, &selection, &start)) &&
           !start.usable && selection.sync > 0)
        selection_start_at(&video->order, &selection, selection.sync - 1);
    playhead->description = samples_at(video_samples(video), selection.first).description;
    ok = ok && (start.usable || error_set(&req->error, EDAMAGED, "no keyframe comes before it")) &&
         reset_decoder(req, playhead, video, playhead->description);
    playhead->video = video->id;
    playhead->drained = false;
    playhead->next = selection.first;
    playhead->floor = selection.floor;
    playhead->whole_from = start.whole_from;
    playhead->latest = -1;
    buffer_clear(&playhead->packet);
    buffer_put(&playhead->packet, start.prefix.data, start.prefix.size);
    buffer_free(&start.prefix);
    return ok;
}

/* Takes the frames that are ready. With more to come, it stops at the wanted one. */
static bool collect(struct decode_cursor *playhead, const struct target *target, struct error *err)
{
    const struct order *order = &target->video->order;
    while (!playhead->kept || playhead->drained) {
        struct decoder_output output;
        if (!decoder_receive(playhead->decoder, &output, err))
            return false;
        if (!output.frame)
            break;
        if (output.label < 0 || output.label >= playhead->next)
            return error_set(err, EDAMAGED, "the decoder gave a frame of no known sample");
        int64_t rank = order_display_index(order, output.label);
        if (output.damaged && rank >= playhead->whole_from)
            return error_set(err, EDAMAGED, "sample %lld is damaged", (long long)output.label);
        playhead->latest = max64(playhead->latest, rank);
        if (rank == target->selection.wanted.start) {
            playhead->kept = decoder_keep(playhead->decoder);
            playhead->kept_rank = rank;
        }
    }
    return true;
}

/* Whether nothing that is wanted, now or later, refers to the sample in `packet`. */
static bool can_skip(struct decode_cursor *playhead, const struct target *target, int64_t rank)
{
    const struct nal_config *nal = video_nal(target->video, playhead->description);
    if (nal->codec == NAL_NONE)
        return false;
    struct nal_head head = nal_head_parse(nal, buffer_cursor(&playhead->packet));
    playhead->tainted |= head.foreign_sets;
    return rank < target->selection.wanted.start && head.found && !head.reference &&
           !head.has_sets && nal->sps.one_layer && !nal->sps.fields && !playhead->tainted;
}

static bool send_next(struct request *req, struct decode_cursor *playhead,
                      const struct target *target, struct fetch_plan *plan,
                      const struct sample *sample)
{
    struct video *video = target->video;
    const struct samples *samples = video_samples(video);
    int64_t number = playhead->next++, rank = order_display_index(&video->order, number);
    if (rank < playhead->floor)
        return true;
    if (video->media.source->remote &&
        (sample->offset < plan->unit.start || sample->offset >= plan->unit.end))
        *plan = payload_plan(video, number, end_of_gop(samples, number));
    bool ok = request_check(req) &&
              payload_read_sample(req, video, plan, sample, INT64_MAX, &playhead->packet) &&
              (can_skip(playhead, target, rank) ||
               decoder_send(playhead->decoder, buffer_cursor(&playhead->packet), number,
                            samples_is_sync(samples, number), &req->error));
    buffer_clear(&playhead->packet);
    return ok;
}

/* With `hurry`, the decoder is drained as soon as it has the wanted sample, which spares it those
 * that it would want to see first, but ends its run. */
static bool advance(struct request *req, struct decode_cursor *playhead,
                    const struct target *target, bool hurry)
{
    const struct samples *samples = video_samples(target->video);
    struct fetch_plan plan = target->plan;
    bool ok = collect(playhead, target, &req->error);
    while (ok && !playhead->kept) {
        if (playhead->drained)
            return error_set(&req->error, EDAMAGED, "the decoder gives no picture for it");
        int64_t beyond = playhead->next - target->selection.last;
        bool more = playhead->next < samples->count && beyond <= (hurry ? 0 : LONGEST_REACH);
        struct sample sample = more ? samples_at(samples, playhead->next) : (struct sample){0};
        if (more && sample.description == playhead->description) {
            ok = send_next(req, playhead, target, &plan, &sample);
        } else {
            playhead->drained = true;
            ok = decoder_drain(playhead->decoder, &req->error);
        }
        ok = ok && collect(playhead, target, &req->error);
    }
    return ok;
}

static bool run(struct request *req, struct decode_cursor *playhead, const struct target *target,
                bool resume, bool hurry)
{
    playhead->kept = NULL;
    if ((resume || restart(req, playhead, target)) && advance(req, playhead, target, hurry))
        return true;
    playhead->kept = NULL;
    playhead->tainted = true;
    buffer_free(&playhead->packet);
    return false;
}

bool decode_cursor_decode(struct request *req, struct decode_cursor *playhead,
                          const struct target *target)
{
    if (!playhead->converter && !(playhead->converter = converter_new(&req->error)))
        return false;
    bool resume = decode_cursor_reaches(playhead, target);
    if (resume && playhead->kept_rank == target->selection.wanted.start)
        return true;
    if (!start_check_order(req, target->video, &target->plan, &target->selection, false))
        return false;
    if (run(req, playhead, target, resume, !target->in_order))
        return true;
    /* The damage may lie in a sample that this frame doesn't need. */
    return (resume || target->in_order) && req->error.code == EDAMAGED &&
           run(req, playhead, target, false, true);
}
