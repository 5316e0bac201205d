#include "core/media/trial.h"

#include "core/codec/entry.h"
#include "core/media/decoder.h"
#include "core/media/playback.h"

#include <assert.h>
#include <stdlib.h>

enum { LONGEST_DELAY = 32, RING_SIZE = LONGEST_DELAY + 1 };
enum { LONGEST_FILLER = 16 }; /* too few bytes to say more than that nothing changes */

struct trial_decoder {
    AVCodecContext *context;
    AVFrame *frame;
};

struct trial {
    const AVCodecParameters *codec;
    bool reorders;
    struct trial_decoder whole;
    struct trial_decoder follower; /* from the latest keyframe, unless that is the first */
    bool astray;
    int64_t sent, received, frames;
    struct trial_entry {
        AVPacket *packet;
        struct picture_head head;
        bool settled;
    } ring[RING_SIZE];
};

static void close_decoder(struct trial_decoder *decoder)
{
    avcodec_free_context(&decoder->context);
    av_frame_free(&decoder->frame);
}

/* Close it even if this fails. */
static bool open_decoder(struct trial_decoder *decoder, const AVCodecParameters *codec,
                         struct error *err)
{
    decoder->context = decoder_context_new(codec, err);
    if (!decoder->context)
        return false;
    decoder->frame = av_frame_alloc();
    if (!decoder->frame)
        return error_memory(err);
    return decoder_context_open(decoder->context, err);
}

bool trial_is_needed(enum AVCodecID codec)
{
    const AVCodecDescriptor *descriptor = avcodec_descriptor_get(codec);
    bool intra_only =
        codec == AV_CODEC_ID_PNG || (descriptor && descriptor->props & AV_CODEC_PROP_INTRA_ONLY);
    return !intra_only && !entry_is_testable(codec) && avcodec_find_decoder(codec);
}

struct trial *trial_new(const AVCodecParameters *codec, struct error *err)
{
    struct trial *trial = allocate(1, sizeof *trial, err);
    if (!trial)
        return NULL;
    const AVCodecDescriptor *descriptor = avcodec_descriptor_get(codec->codec_id);
    trial->codec = codec;
    /* VC-2 is Dirac without references, yet its decoder can keep a trace of earlier pictures. */
    bool is_vc2 = codec->codec_id == AV_CODEC_ID_DIRAC && codec->video_delay == 0;
    trial->reorders = descriptor && descriptor->props & AV_CODEC_PROP_REORDER && !is_vc2;
    if (open_decoder(&trial->whole, codec, err))
        return trial;
    trial_free(trial);
    return NULL;
}

void trial_free(struct trial *trial)
{
    if (!trial)
        return;
    close_decoder(&trial->whole);
    close_decoder(&trial->follower);
    for (int i = 0; i < RING_SIZE; i++)
        av_packet_free(&trial->ring[i].packet);
    free(trial);
}

static int packet_set_palette(AVPacket *packet, struct cursor palette)
{
    uint8_t *colours = av_packet_new_side_data(packet, AV_PKT_DATA_PALETTE, palette.left);
    if (!colours)
        return AVERROR(ENOMEM);
    memcpy(colours, palette.data, palette.left);
    return 0;
}

/* Returns libavcodec's status. `palette` may be empty. */
static int send_labelled(struct trial_decoder *decoder, const AVPacket *packet, int64_t label,
                         struct cursor palette)
{
    AVPacket *copy = av_packet_clone(packet);
    if (!copy)
        return AVERROR(ENOMEM);
    copy->pts = label;
    copy->flags &= ~AV_PKT_FLAG_DISCARD;
    int status = palette.left ? packet_set_palette(copy, palette) : 0;
    if (status >= 0)
        status = avcodec_send_packet(decoder->context, copy);
    av_packet_free(&copy);
    return status;
}

/* For a decoder without delay. Returns libavcodec's status, which is 0 if a frame came. */
static int decode_now(struct trial_decoder *decoder, const AVPacket *packet, struct cursor palette)
{
    int status = send_labelled(decoder, packet, 0, palette);
    return status < 0 ? status : avcodec_receive_frame(decoder->context, decoder->frame);
}

/* Players go on after any other failure. */
static bool check_memory(int status, struct error *err)
{
    return status == AVERROR(ENOMEM) ? error_memory(err) : true;
}

static bool is_keyframe(const AVFrame *frame)
{
#ifdef AV_FRAME_FLAG_KEY
    return frame->flags & AV_FRAME_FLAG_KEY;
#else
    return frame->key_frame;
#endif
}

/* Sets `same` if `decoder` makes of the packet what the whole stream's decoder has made. */
static bool follow(const struct trial *trial, struct trial_decoder *decoder,
                   const struct trial_entry *entry, struct cursor palette, bool *same,
                   struct error *err)
{
    int status = decode_now(decoder, entry->packet, palette);
    if (entry->head.role == PICTURE_FRAME)
        *same = status == 0 && frames_have_same_pixels(decoder->frame, trial->whole.frame);
    else
        *same = status != 0;
    return check_memory(status, err);
}

static bool try_start(struct trial *trial, struct trial_entry *entry, struct cursor palette,
                      struct error *err)
{
    struct trial_decoder fresh = {0};
    bool ok = open_decoder(&fresh, trial->codec, err);
    if (ok)
        ok = follow(trial, &fresh, entry, palette, &entry->head.sync, err);
    if (ok && entry->head.sync)
        FFSWAP(struct trial_decoder, fresh, trial->follower);
    close_decoder(&fresh);
    return ok;
}

static bool test_start(struct trial *trial, struct trial_entry *entry, struct cursor palette,
                       struct error *err)
{
    struct picture_head *head = &entry->head;
    if (head->role == PICTURE_FRAME &&
        (entry->packet->flags & AV_PKT_FLAG_KEY || is_keyframe(trial->whole.frame))) {
        if (!try_start(trial, entry, palette, err))
            return false;
    }
    if (head->sync || !trial->follower.context)
        return true;
    bool same;
    if (!follow(trial, &trial->follower, entry, (struct cursor){0}, &same, err))
        return false;
    trial->astray = head->astray = !same;
    return true;
}

static bool judge_now(struct trial *trial, struct trial_entry *entry, struct cursor palette,
                      struct error *err)
{
    int status = decode_now(&trial->whole, entry->packet, (struct cursor){0});
    if (!check_memory(status, err))
        return false;
    entry->settled = true;
    if (status == 0)
        entry->head.role = PICTURE_FRAME;
    else if (status == AVERROR(EAGAIN) && entry->packet->size > LONGEST_FILLER)
        entry->head.role = PICTURE_HIDDEN;
    else
        return true;
    entry->head.stand_in = true;
    if (trial->frames++ == 0 || trial->astray)
        return true;
    return test_start(trial, entry, palette, err);
}

static bool note_frame(struct trial *trial, const AVFrame *frame, struct error *err)
{
    int64_t label = frame->pts;
    if (label < trial->received || label >= trial->sent || trial->ring[label % RING_SIZE].settled)
        return error_set(err, EREFUSED, "its %s packets and frames don't correspond",
                         avcodec_get_name(trial->codec->codec_id));
    struct trial_entry *entry = &trial->ring[label % RING_SIZE];
    entry->settled = true;
    entry->head = (struct picture_head){
        .role = PICTURE_FRAME,
        .sync = entry->packet->flags & AV_PKT_FLAG_KEY && frame->pict_type == AV_PICTURE_TYPE_I,
        .ordered = true,
        .order = (int32_t)(trial->frames++ & INT32_MAX),
    };
    return true;
}

/* Where frames come out late, the container's mark and the picture's type must agree. */
static bool judge_later(struct trial *trial, const AVPacket *packet, struct error *err)
{
    struct trial_decoder *whole = &trial->whole;
    int status = packet ? send_labelled(whole, packet, trial->sent - 1, (struct cursor){0})
                        : avcodec_send_packet(whole->context, NULL);
    while (status >= 0) {
        status = avcodec_receive_frame(whole->context, whole->frame);
        if (status < 0)
            break;
        if (!note_frame(trial, whole->frame, err))
            return false;
    }
    for (int64_t i = trial->received; i < trial->sent - (packet ? LONGEST_DELAY : 0); i++)
        trial->ring[i % RING_SIZE].settled = true;
    return check_memory(status, err);
}

bool trial_send(struct trial *trial, AVPacket *packet, struct cursor palette, struct error *err)
{
    if (!packet)
        return trial->reorders ? judge_later(trial, NULL, err) : true;
    assert(trial->sent - trial->received < RING_SIZE);
    struct trial_entry *entry = &trial->ring[trial->sent % RING_SIZE];
    *entry = (struct trial_entry){.packet = av_packet_alloc(), .head.role = PICTURE_NONE};
    if (!entry->packet)
        return error_memory(err);
    av_packet_move_ref(entry->packet, packet);
    trial->sent++;
    if (trial->reorders)
        return judge_later(trial, entry->packet, err);
    return judge_now(trial, entry, palette, err);
}

bool trial_receive(struct trial *trial, AVPacket *packet, struct picture_head *head)
{
    struct trial_entry *entry = &trial->ring[trial->received % RING_SIZE];
    if (trial->received == trial->sent || !entry->settled)
        return false;
    av_packet_move_ref(packet, entry->packet);
    av_packet_free(&entry->packet);
    *head = entry->head;
    trial->received++;
    return true;
}

bool trial_of_one(const AVCodecParameters *codec, const AVPacket *packet, bool *gives_frame,
                  struct error *err)
{
    struct trial_decoder decoder = {0};
    bool ok = open_decoder(&decoder, codec, err);
    if (ok) {
        int status = decode_now(&decoder, packet, (struct cursor){0});
        *gives_frame = status == 0;
        ok = check_memory(status, err);
    }
    close_decoder(&decoder);
    return ok;
}

static bool send_as_keyframe(struct trial *trial, struct cursor bytes, AVPacket *packet,
                             struct error *err)
{
    if (av_new_packet(packet, (int)bytes.left) < 0)
        return error_memory(err);
    memcpy(packet->data, bytes.data, bytes.left);
    packet->flags = AV_PKT_FLAG_KEY;
    return trial_send(trial, packet, (struct cursor){0}, err);
}

bool trial_of_keyframe(const AVCodecParameters *codec, struct cursor other, struct cursor packet,
                       bool *is_keyframe, struct error *err)
{
    assert(other.left > 0 && packet.left > 0);
    struct trial *trial = trial_new(codec, err);
    if (!trial)
        return false;
    AVPacket *copy = av_packet_alloc();
    bool ok = copy ? send_as_keyframe(trial, other, copy, err) : error_memory(err);
    if (ok)
        ok = send_as_keyframe(trial, packet, copy, err);
    if (ok)
        ok = trial_send(trial, NULL, (struct cursor){0}, err);
    *is_keyframe = trial->ring[1].head.sync;
    av_packet_free(&copy);
    trial_free(trial);
    return ok;
}
