#include "core/decode/decode_cursor.h"

#include "core/media/converter.h"
#include "core/media/decoder.h"
#include "core/video/packets.h"

#include <assert.h>
#include <libavcodec/codec_par.h>

void decode_cursor_close(struct decode_cursor *cursor)
{
    decoder_free(cursor->decoder);
    converter_free(cursor->converter);
    buffer_free(&cursor->packet);
    *cursor = (struct decode_cursor){0};
}

bool decode_cursor_reaches(const struct decode_cursor *cursor, const struct decode_target *target)
{
    if (target->isolated || !cursor->kept || !digest_equal(cursor->video, video_id(target->video)))
        return false;
    if (target->display_index == cursor->kept_index)
        return true;
    if (cursor->drained && target->selection.last >= cursor->next)
        return false;
    return target->display_index > cursor->latest && target->selection.first <= cursor->next &&
           digest_equal(cursor->setup, target->setup);
}

static bool goes_on(const struct decode_target *target)
{
    return target->in_order && !target->isolated;
}

static bool reset_decoder(struct request *req, struct decode_cursor *cursor,
                          const struct video *video)
{
    struct digest setup;
    if (!video_decoder_setup(video, cursor->codec, &setup, &req->error))
        return false;
    /* A stream may start on a picture that is drawn over others, which older decoders keep. */
    cursor->tainted |= cursor->next == 0 && !video_track(video)->codecs[cursor->codec].restartable;
    if (cursor->decoder && !cursor->tainted && digest_equal(cursor->setup, setup)) {
        decoder_restart(cursor->decoder);
        return true;
    }
    decoder_free(cursor->decoder);
    cursor->decoder = NULL;
    cursor->setup = setup;
    cursor->tainted = video_nal(video, cursor->codec)->needs_x264_note;
    AVCodecParameters *parameters = video_codec_parameters(req, video, cursor->codec);
    if (!parameters)
        return false;
    cursor->decoder = decoder_new(parameters, video_order(video)->depth, &req->error);
    avcodec_parameters_free(&parameters);
    return cursor->decoder != NULL;
}

/* Goes to the target's start, and leaves in `packet` what must stand in front of it. */
static bool restart(struct request *req, struct decode_cursor *cursor,
                    const struct decode_target *target)
{
    assert(target->has_start);
    cursor->video = video_id(target->video);
    cursor->codec = video_packet(target->video, target->start_selection.first).codec;
    cursor->drained = false;
    cursor->next = target->start_selection.first;
    cursor->floor = target->start_selection.floor;
    cursor->whole_from = target->start.whole_from;
    cursor->latest = -1;
    buffer_clear(&cursor->packet);
    buffer_put(&cursor->packet, target->start.prefix.data, target->start.prefix.size);
    return reset_decoder(req, cursor, target->video);
}

static bool begin(struct request *req, struct decode_cursor *cursor, struct decode_target *target)
{
    if (!cursor->converter)
        cursor->converter = converter_new(&req->error);
    if (!cursor->converter)
        return false;
    bool resume = decode_cursor_reaches(cursor, target);
    if (resume && cursor->kept_index == target->display_index)
        return true;
    cursor->kept = NULL;
    target->packet_hint = target->hint;
    if (!resume)
        return restart(req, cursor, target);
    target->resumed = true;
    return true;
}

/* Takes the frames that are ready. With more to come, it stops at the wanted one. */
static bool collect(struct decode_cursor *cursor, const struct decode_target *target,
                    struct error *err)
{
    while (!cursor->kept || (cursor->drained && !goes_on(target))) {
        struct decoder_output output;
        if (!decoder_receive(cursor->decoder, &output, err))
            return false;
        if (!output.frame)
            break;
        if (output.label < 0 || output.label >= cursor->next)
            return error_set(err, EDAMAGED, "the decoder gave a frame of no known sample");
        int64_t index = order_display_index(video_order(target->video), output.label);
        if (output.damaged && index >= cursor->whole_from)
            return error_set(err, EDAMAGED, "sample %lld is damaged", (long long)output.label);
        cursor->latest = max64(cursor->latest, index);
        if (index == target->display_index) {
            cursor->kept = decoder_keep(cursor->decoder);
            cursor->kept_index = index;
        }
    }
    return true;
}

static bool is_unwanted(const struct decode_target *target, int64_t index)
{
    int64_t frame = target->frame + index - target->display_index;
    return frame < target->frame || (frame > target->frame && frame < target->next_frame);
}

/* Sends `packet`, unless nothing that is wanted, now or later, refers to it. */
static bool send_packet(struct decode_cursor *cursor, const struct decode_target *target,
                        const struct packet *packet, int64_t index, struct error *err)
{
    struct cursor bytes = buffer_cursor(&cursor->packet);
    const struct nal_config *nal = video_nal(target->video, cursor->codec);
    if (nal->codec != NAL_NONE) {
        struct nal_head head = nal_head_parse(nal, bytes);
        cursor->tainted |= head.foreign_sets;
        if (is_unwanted(target, index) && head.found && !head.reference && !head.has_sets &&
            nal->sps.one_layer && !nal->sps.fields && !cursor->tainted) {
            cursor->latest = max64(cursor->latest, index);
            return true;
        }
    }
    cursor->pictures++;
    struct packet_parts parts = track_parts(video_track(target->video), packet->number);
    return decoder_send(cursor->decoder, bytes, &parts, packet->number, packet->sync, err);
}

static bool drain(struct decode_cursor *cursor, struct error *err)
{
    cursor->drained = true;
    return decoder_drain(cursor->decoder, err);
}

/* The decoder is drained as soon as it has the last packet that is wanted, now or later. That
 * spares it those that it would want to see first, but ends its run. */
static bool feed(struct request *req, struct decode_cursor *cursor, struct decode_target *target,
                 bool *missing)
{
    int64_t beyond = goes_on(target) ? LONGEST_REACH : 0;
    int64_t last = min64(target->selection.last + beyond, target->last_packet);
    if (cursor->next > last)
        return drain(cursor, &req->error);
    struct packet packet = video_packet(target->video, cursor->next);
    if (packet.codec != cursor->codec)
        return drain(cursor, &req->error);
    int64_t index = order_display_index(video_order(target->video), packet.number);
    if (index < cursor->floor) {
        cursor->next++;
        return true;
    }
    if (!request_check(req))
        return false;
    if (!decode_target_read(req, target, packet.number, &cursor->packet, missing))
        return false;
    if (*missing)
        return true;
    cursor->next++;
    bool ok = send_packet(cursor, target, &packet, index, &req->error);
    buffer_clear(&cursor->packet);
    return ok;
}

static bool advance(struct request *req, struct patience patience, struct decode_cursor *cursor,
                    struct decode_target *target)
{
    bool missing = false;
    while (!missing) {
        if (!collect(cursor, target, &req->error))
            return false;
        request_credit(req, patience, clock_now());
        if (cursor->kept)
            break;
        if (cursor->drained)
            return error_set(&req->error, EDAMAGED, "the decoder gives no picture for it");
        if (!feed(req, cursor, target, &missing))
            return false;
    }
    return true;
}

bool decode_cursor_run(struct request *req, struct decode_cursor *cursor,
                       struct decode_target *target, bool go_on, int64_t *missing)
{
    assert(!go_on || (!cursor->kept && digest_equal(cursor->video, video_id(target->video))));
    struct patience patience = request_patience(req);
    if (!go_on) {
        if (!begin(req, cursor, target))
            goto failed;
    }
    if (!cursor->kept) {
        if (!advance(req, patience, cursor, target))
            goto failed;
    }
    *missing = cursor->kept ? -1 : cursor->next;
    return true;

failed:
    cursor->kept = NULL;
    cursor->tainted = true;
    buffer_free(&cursor->packet);
    return false;
}
