/* A packet is split into the codec's pictures, the head of each is read, and they are put together
 * again as frames. */
#include "core/media/framing.h"

#include "core/codec/entry.h"
#include "core/media/mpeg_heads.h"
#include "core/media/nal_heads.h"
#include "core/media/superframe.h"
#include "core/media/trial.h"

#include <stdlib.h>

enum { LARGEST_FRAME = 256 << 20 };

struct framing {
    AVCodecParameters *codec;
    bool started, has_times, regrouped;

    /* At most one of these reads the heads; else the first bits of each packet tell enough. */
    struct nal_heads *nal;
    struct trial *trial;
    bool is_mpeg;
    struct mpeg_heads mpeg;

    AVPacket *piece;    /* the picture under way */
    AVPacket *deferred; /* a packed B-frame that waits for its turn; may be empty */
    struct buffer palette;
    bool new_palette;

    /* The frame that is being put together. Its `head` is that of its first picture. */
    struct framed frame;
    struct picture_head head;
    bool has_picture, has_field;

    struct framed *ready; /* the first `ready_made` have a packet, which is blank past the count */
    size_t ready_count, ready_made, ready_capacity, ready_taken;
};

static bool set_up_heads(struct framing *framing, struct error *err)
{
    enum AVCodecID id = framing->codec->codec_id;
    if (id == AV_CODEC_ID_H264 || id == AV_CODEC_ID_HEVC) {
        framing->nal = nal_heads_new(framing->codec, err);
        return framing->nal != NULL;
    }
    framing->is_mpeg =
        id == AV_CODEC_ID_MPEG1VIDEO || id == AV_CODEC_ID_MPEG2VIDEO || id == AV_CODEC_ID_MPEG4;
    if (framing->is_mpeg)
        framing->mpeg = mpeg_heads_of(framing->codec);
    if (!trial_is_needed(id))
        return true;
    framing->trial = trial_new(framing->codec, err);
    return framing->trial != NULL;
}

static bool set_up(struct framing *framing, const struct demux *demux, struct error *err)
{
    framing->has_times = !(demux->format->iformat->flags & AVFMT_NOTIMESTAMPS);
    framing->codec = avcodec_parameters_alloc();
    framing->piece = av_packet_alloc();
    framing->deferred = av_packet_alloc();
    framing->frame.packet = av_packet_alloc();
    if (!framing->codec || !framing->piece || !framing->deferred || !framing->frame.packet)
        return error_memory(err);
    if (avcodec_parameters_copy(framing->codec, demux->video->codecpar) < 0)
        return error_memory(err);
    return set_up_heads(framing, err);
}

struct framing *framing_new(const struct demux *demux, bool resumed, struct error *err)
{
    struct framing *framing = allocate(1, sizeof *framing, err);
    if (!framing)
        return NULL;
    framing->started = resumed;
    if (set_up(framing, demux, err))
        return framing;
    framing_free(framing);
    return NULL;
}

static void clear_ready(struct framing *framing)
{
    for (size_t i = 0; i < framing->ready_count; i++)
        av_packet_unref(framing->ready[i].packet);
    framing->ready_count = 0;
    framing->ready_taken = 0;
}

void framing_free(struct framing *framing)
{
    if (!framing)
        return;
    for (size_t i = 0; i < framing->ready_made; i++)
        av_packet_free(&framing->ready[i].packet);
    free(framing->ready);
    av_packet_free(&framing->frame.packet);
    av_packet_free(&framing->deferred);
    av_packet_free(&framing->piece);
    buffer_free(&framing->palette);
    nal_heads_free(framing->nal);
    trial_free(framing->trial);
    avcodec_parameters_free(&framing->codec);
    free(framing);
}

static void clear_frame(struct framing *framing)
{
    av_packet_unref(framing->frame.packet);
    framing->frame = (struct framed){.packet = framing->frame.packet};
    framing->has_picture = false;
    framing->has_field = false;
}

static bool append(struct framing *framing, struct cursor bytes, struct error *err)
{
    AVPacket *packet = framing->frame.packet;
    int size = packet->size;
    if (bytes.left == 0)
        return true;
    if ((size_t)size + bytes.left > LARGEST_FRAME)
        return error_set(err, EREFUSED, "a frame has more than %d bytes", LARGEST_FRAME);
    if (av_grow_packet(packet, (int)bytes.left) < 0)
        return error_memory(err);
    memcpy(packet->data + size, bytes.data, bytes.left);
    return true;
}

static bool make_superframe(struct framing *framing, struct error *err)
{
    struct packet_parts *parts = &framing->frame.parts;
    int count = parts->hidden_count;
    if (count >= MOST_IN_SUPERFRAME)
        return error_set(err, EREFUSED, "%d of its pictures in a row are hidden", count);
    parts->hidden_sizes[count] = framing->frame.packet->size;
    for (int i = 0; i < count; i++)
        parts->hidden_sizes[count] -= parts->hidden_sizes[i];
    struct buffer index = {0};
    superframe_put_index(parts->hidden_sizes, count + 1, &index);
    *parts = (struct packet_parts){0};
    bool ok = buffer_check(&index, err);
    if (ok)
        ok = append(framing, buffer_cursor(&index), err);
    buffer_free(&index);
    return ok;
}

static bool add_parts(struct framing *framing, struct error *err)
{
    struct framed *frame = &framing->frame;
    if (framing->codec->codec_id == AV_CODEC_ID_VP9 && frame->parts.hidden_count)
        return make_superframe(framing, err);
    if (!framing->new_palette && !framing->head.sync)
        return true;
    framing->new_palette = false;
    frame->parts.palette_size = (int32_t)framing->palette.size;
    return append(framing, buffer_cursor(&framing->palette), err);
}

static struct frame_facts facts_of(const struct framing *framing)
{
    const AVPacket *packet = framing->frame.packet;
    const struct picture_head *head = &framing->head;
    return (struct frame_facts){
        /* For a raw stream libavformat counts from where it began to read. */
        .pts = framing->has_times ? packet->pts : AV_NOPTS_VALUE,
        .dts = framing->has_times ? packet->dts : AV_NOPTS_VALUE,
        .duration = (int32_t)clamp64(packet->duration, 0, INT32_MAX),
        .order = head->order,
        .ordered = head->ordered,
        .new_order = head->new_order,
        .sync = head->sync,
        .discard = packet->flags & AV_PKT_FLAG_DISCARD,
        .astray = head->astray,
    };
}

static bool add_ready(struct framing *framing, struct error *err)
{
    if (!array_reserve(&framing->ready, &framing->ready_capacity, framing->ready_made,
                       sizeof *framing->ready, err))
        return false;
    AVPacket *packet = av_packet_alloc();
    if (!packet)
        return error_memory(err);
    framing->ready[framing->ready_made++].packet = packet;
    return true;
}

static bool finish_frame(struct framing *framing, struct error *err)
{
    struct framed *frame = &framing->frame;
    const struct picture_head *head = &framing->head;
    if (!add_parts(framing, err))
        return false;
    frame->facts = facts_of(framing);
    frame->picture = (struct packet_facts){.entry = head->sync,
                                           .keyframe = head->sync && !head->partial,
                                           .idr = head->idr,
                                           .reference = head->reference,
                                           .recovery = head->recovery};
    frame->has_sps = head->has_sps;
    frame->restart = head->restart && frame->packet->pos >= 0 && !framing->palette.size;
    if (framing->ready_count == framing->ready_made) {
        if (!add_ready(framing, err))
            return false;
    }
    AVPacket *next = framing->ready[framing->ready_count].packet;
    framing->ready[framing->ready_count++] = *frame;
    frame->packet = next;
    clear_frame(framing);
    return true;
}

/* The frame takes the piece's times and side data, but keeps its first position. */
static bool add_piece(struct framing *framing, const struct picture_head *head, struct error *err)
{
    AVPacket *packet = framing->frame.packet, *piece = framing->piece;
    if (packet->size == 0 && head->sets.left == 0) {
        av_packet_move_ref(packet, piece);
        return true;
    }
    int64_t position = packet->size ? packet->pos : piece->pos;
    framing->frame.given_sets |= head->sets.left > 0;
    av_packet_free_side_data(packet);
    if (av_packet_copy_props(packet, piece) < 0)
        return error_memory(err);
    packet->pos = position;
    if (!append(framing, head->sets, err))
        return false;
    return append(framing, packet_bytes(piece), err);
}

static bool add_second_field(struct framing *framing, struct error *err)
{
    AVPacket *packet = framing->frame.packet;
    framing->regrouped = true;
    packet->duration = av_sat_add64(packet->duration, framing->piece->duration);
    if (!append(framing, packet_bytes(framing->piece), err))
        return false;
    return finish_frame(framing, err);
}

/* Only a frame's first picture can start decoding, but the one that is shown has the order. */
static void note_head(struct framing *framing, const struct picture_head *head)
{
    struct picture_head first = framing->has_picture ? framing->head : *head;
    framing->head = *head;
    framing->head.sync = first.sync || !framing->started;
    framing->head.restart = first.restart;
    framing->head.astray |= first.astray;
    framing->has_picture = true;
    framing->started = true;
}

static bool note_hidden(struct framing *framing, int size_before, struct error *err)
{
    struct packet_parts *parts = &framing->frame.parts;
    if (parts->hidden_count == MOST_HIDDEN_PARTS)
        return error_set(err, EREFUSED, "more than %d of its pictures in a row are hidden",
                         MOST_HIDDEN_PARTS);
    int32_t size = framing->frame.packet->size - (parts->hidden_count ? size_before : 0);
    parts->hidden_sizes[parts->hidden_count++] = size;
    return true;
}

static bool add_picture(struct framing *framing, const struct picture_head *head, struct error *err)
{
    bool undecodable = !framing->started && !head->sync && !head->stand_in;
    /* Nothing hidden matters past a keyframe, but MPEG-4's last empty picture lends its time. */
    bool outdates = framing->is_mpeg ? head->role == PICTURE_HIDDEN : head->sync;
    if (undecodable || (outdates && framing->has_picture))
        clear_frame(framing);
    if (undecodable)
        return true;
    note_head(framing, head);
    int size_before = framing->frame.packet->size;
    if (!add_piece(framing, head, err))
        return false;
    if (head->role == PICTURE_HIDDEN)
        return note_hidden(framing, size_before, err);
    framing->has_field = head->role == PICTURE_FIELD;
    return framing->has_field ? true : finish_frame(framing, err);
}

static bool place_piece(struct framing *framing, const struct picture_head *head, struct error *err)
{
    if (head->role != PICTURE_FRAME && head->role != PICTURE_FIELD)
        framing->regrouped |= framing->started;
    if (head->role == PICTURE_NONE)
        return true;
    if (framing->has_field) {
        if (head->role == PICTURE_PREFIX)
            return append(framing, packet_bytes(framing->piece), err);
        if (head->role == PICTURE_FIELD && head->pair == framing->head.pair &&
            head->bottom != framing->head.bottom)
            return add_second_field(framing, err);
        if (!finish_frame(framing, err))
            return false;
    }
    if (head->role == PICTURE_PREFIX)
        return add_piece(framing, head, err);
    return add_picture(framing, head, err);
}

/* WMV 8 can say of each row or column that it is skipped. If all are, no frame comes. */
static bool is_skipped_wmv2(const AVCodecParameters *codec, struct cursor packet)
{
    enum { BY_ROWS = 2, BY_COLUMNS = 3, MACROBLOCK = 16 };
    uint64_t at = 0;
    bool predicted = take_bits_at(packet, &at, 6) >> 5;
    uint32_t kind = take_bits_at(packet, &at, 2);
    if (!predicted || kind < BY_ROWS)
        return false;
    int64_t lines = divide_up(kind == BY_COLUMNS ? codec->width : codec->height, MACROBLOCK);
    while (lines > 0 && take_bits_at(packet, &at, 1))
        lines--;
    return lines == 0;
}

static enum picture_role role_of(const AVCodecParameters *codec, struct cursor packet)
{
    enum { VP8_SHOWN = 0x10, VP8_HEADER_SIZE = 3 };
    if (codec->codec_id == AV_CODEC_ID_VP8 && packet.left < VP8_HEADER_SIZE)
        return PICTURE_NONE;
    if (codec->codec_id == AV_CODEC_ID_VP8)
        return cursor_u8(&packet) & VP8_SHOWN ? PICTURE_FRAME : PICTURE_HIDDEN;
    if (codec->codec_id == AV_CODEC_ID_VP9) {
        struct superframe superframe = superframe_of(packet);
        return superframe_shown(&superframe) ? PICTURE_FRAME : PICTURE_HIDDEN;
    }
    if (codec->codec_id == AV_CODEC_ID_WMV2 && is_skipped_wmv2(codec, packet))
        return PICTURE_NONE;
    return PICTURE_FRAME;
}

/* These decoders make up what is missing: a reference, or the rest of a picture. */
static bool conceals(enum AVCodecID codec)
{
    return codec == AV_CODEC_ID_H263 || codec == AV_CODEC_ID_H263P || codec == AV_CODEC_ID_FLV1 ||
           codec == AV_CODEC_ID_MSMPEG4V2 || codec == AV_CODEC_ID_MSMPEG4V3 ||
           codec == AV_CODEC_ID_WMV1 || codec == AV_CODEC_ID_WMV2 || codec == AV_CODEC_ID_THEORA;
}

/* Each link of a chained Ogg file has its headers, but a decoder goes by those of the first. */
static bool repeats_theora_header(const AVCodecParameters *codec, struct cursor header)
{
    enum { IDENTITY = 0x80, COMMENT = 0x81 };
    enum { GEOMETRY_SIZE = 22, FORMAT_AT = 41, FORMAT_BITS = 0x18 };
    uint64_t type = cursor_peek_be(header, 0, 1);
    if (type == COMMENT)
        return true;
    struct cursor setup = cursor_of(codec->extradata, (size_t)codec->extradata_size);
    size_t size = type == IDENTITY && header.left > FORMAT_AT ? GEOMETRY_SIZE : header.left;
    const uint8_t *found = setup.left ? memmem(setup.data, setup.left, header.data, size) : NULL;
    if (!found || type != IDENTITY)
        return found != NULL;
    uint64_t first_format = cursor_peek_be(cursor_at(setup, found - setup.data), FORMAT_AT, 1);
    return ((first_format ^ cursor_peek_be(header, FORMAT_AT, 1)) & FORMAT_BITS) == 0;
}

static bool read_first_bits(const struct framing *framing, struct picture_head *out,
                            struct error *err)
{
    const AVPacket *packet = framing->piece;
    enum AVCodecID id = framing->codec->codec_id;
    if (entry_is_header(id, packet_bytes(packet))) {
        if (!repeats_theora_header(framing->codec, packet_bytes(packet)))
            return error_set(err, EREFUSED, "it is a chain of Theora streams with other settings");
        *out = (struct picture_head){.role = PICTURE_NONE};
        return true;
    }
    enum entry entry = entry_test(id, NULL, packet_bytes(packet));
    bool sync = entry == ENTRY_UNKNOWN ? packet->flags & AV_PKT_FLAG_KEY : entry == ENTRY_YES;
    bool gives_frame = !(packet->flags & AV_PKT_FLAG_CORRUPT) || conceals(id);
    /* Of a keyframe that is cut short, VP8 fills the rest with whatever its memory held. */
    if (!gives_frame && sync && id != AV_CODEC_ID_VP8 && avcodec_find_decoder(id)) {
        if (!trial_of_one(framing->codec, packet, &gives_frame, err))
            return false;
    }
    *out = (struct picture_head){
        .role = gives_frame ? role_of(framing->codec, packet_bytes(packet)) : PICTURE_NONE,
        .sync = sync,
        .restart = sync,
        .stand_in = conceals(id),
    };
    return true;
}

static bool read_head(struct framing *framing, struct picture_head *out, struct error *err)
{
    if (framing->nal)
        return nal_heads_read(framing->nal, framing->piece, out, err);
    if (!framing->is_mpeg)
        return read_first_bits(framing, out, err);
    *out = mpeg_heads_read(&framing->mpeg, packet_bytes(framing->piece));
    return true;
}

static bool take_piece(struct framing *framing, struct error *err)
{
    struct picture_head head;
    if (!read_head(framing, &head, err))
        return false;
    return place_piece(framing, &head, err);
}

/* Makes `piece` a padded copy of these bytes, with the times and the position of `packet`. */
static bool copy_piece(AVPacket *piece, const AVPacket *packet, struct cursor bytes,
                       struct error *err)
{
    av_packet_unref(piece);
    if (av_new_packet(piece, (int)bytes.left) < 0)
        return error_memory(err);
    if (bytes.left)
        memcpy(piece->data, bytes.data, bytes.left);
    return av_packet_copy_props(piece, packet) < 0 ? error_memory(err) : true;
}

static bool take_superframe(struct framing *framing, AVPacket *packet, struct error *err)
{
    struct superframe superframe = superframe_of(packet_bytes(packet));
    if (superframe.count == 1 || (superframe_shown(&superframe) == 1 && !framing->has_picture)) {
        av_packet_move_ref(framing->piece, packet);
        return take_piece(framing, err);
    }
    for (int i = 0; i < superframe.count; i++) {
        if (superframe.pictures[i].left == 0)
            continue;
        if (!copy_piece(framing->piece, packet, superframe.pictures[i], err))
            return false;
        framing->regrouped = true;
        if (!take_piece(framing, err))
            return false;
        packet->pos = -1;
    }
    return true;
}

/* The deferred picture takes this packet's turn. The packet is a filler, or must wait itself. */
static bool take_deferred(struct framing *framing, const AVPacket *packet, struct error *err)
{
    struct cursor bytes = packet_bytes(packet);
    if (!copy_piece(framing->piece, packet, packet_bytes(framing->deferred), err))
        return false;
    framing->piece->pos = -1;
    framing->regrouped = true;
    if (!take_piece(framing, err))
        return false;
    bool waits = mpeg_find_deferred(bytes, 0) < bytes.left;
    return copy_piece(framing->deferred, packet, waits ? bytes : (struct cursor){0}, err);
}

/* It does as libavcodec does, which also loses a picture whose turn never comes. */
static bool take_mpeg4(struct framing *framing, AVPacket *packet, struct error *err)
{
    struct cursor bytes = packet_bytes(packet);
    if (framing->deferred->size && !mpeg_starts_sequence(bytes))
        return take_deferred(framing, packet, err);
    av_packet_unref(framing->deferred);
    struct picture_head head = mpeg_heads_read(&framing->mpeg, bytes);
    size_t end = framing->mpeg.packed ? mpeg_find_deferred(bytes, 1) : bytes.left;
    if (end == bytes.left) {
        av_packet_move_ref(framing->piece, packet);
        return place_piece(framing, &head, err);
    }
    if (!copy_piece(framing->piece, packet, cursor_take(&bytes, end), err))
        return false;
    if (!copy_piece(framing->deferred, packet, bytes, err))
        return false;
    framing->regrouped = true;
    return place_piece(framing, &head, err);
}

static bool take_by_trial(struct framing *framing, AVPacket *packet, struct error *err)
{
    if (!trial_send(framing->trial, packet, buffer_cursor(&framing->palette), err))
        return false;
    struct picture_head head;
    while (trial_receive(framing->trial, framing->piece, &head)) {
        if (!place_piece(framing, &head, err))
            return false;
        av_packet_unref(framing->piece);
    }
    return true;
}

static bool note_palette(struct framing *framing, const AVPacket *packet, struct error *err)
{
    size_t size;
    const uint8_t *palette = av_packet_get_side_data(packet, AV_PKT_DATA_PALETTE, &size);
    if (!palette || size != AVPALETTE_SIZE)
        return true;
    buffer_clear(&framing->palette);
    buffer_put(&framing->palette, palette, size);
    framing->new_palette = true;
    return buffer_check(&framing->palette, err);
}

static bool take_packet(struct framing *framing, AVPacket *packet, struct error *err)
{
    if (!note_palette(framing, packet, err))
        return false;
    if (packet->size == 0)
        return true;
    if (framing->trial)
        return take_by_trial(framing, packet, err);
    if (framing->codec->codec_id == AV_CODEC_ID_VP9)
        return take_superframe(framing, packet, err);
    if (framing->codec->codec_id == AV_CODEC_ID_MPEG4)
        return take_mpeg4(framing, packet, err);
    av_packet_move_ref(framing->piece, packet);
    return take_piece(framing, err);
}

static bool take_end(struct framing *framing, struct error *err)
{
    if (framing->trial)
        return take_by_trial(framing, NULL, err);
    return framing->has_field ? finish_frame(framing, err) : true;
}

bool framing_send(struct framing *framing, AVPacket *packet, struct error *err)
{
    clear_ready(framing);
    if (!packet)
        return take_end(framing, err);
    bool ok = take_packet(framing, packet, err);
    av_packet_unref(framing->piece);
    av_packet_unref(packet);
    return ok;
}

struct framed *framing_receive(struct framing *framing)
{
    if (framing->ready_taken == framing->ready_count)
        return NULL;
    return &framing->ready[framing->ready_taken++];
}

bool framing_has_regrouped(const struct framing *framing)
{
    return framing->regrouped;
}
