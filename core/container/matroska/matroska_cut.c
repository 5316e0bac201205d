#include "core/container/matroska/matroska_cut.h"

#include "core/container/matroska/ebml.h"
#include "core/container/matroska/track_entry.h"

#include <stdlib.h>

enum { AUDIO_TRACK_NUMBER = 2, TYPE_AUDIO_TRACK = 2 };
enum { BLOCK_HEADER_SIZE = 4, BLOCK_KEY = 0x80, BLOCK_INVISIBLE = 0x08 };
/* A part has two sections. The plan's notes are where each part's clusters start in the segment. */
enum { SECTION_CLUSTERS, SECTION_CUES, SECTIONS_A_PART };

struct block {
    int track;
    int64_t time;
    bool key, hidden;
    enum extent_kind kind;
    struct range bytes;
    int64_t alpha_size; /* of what follows the bytes */
};

/* Writes the clusters of one part, and their cue points. */
struct clustering {
    const struct cut_request *request;
    struct extents *out;
    int64_t origin; /* where `out` starts in the segment */
    struct buffer *cues;
    int64_t next_sample; /* of the PCM */
    int64_t last_time;   /* of the video */
    bool is_open;
    size_t body_in_made; /* of the open cluster */
    int64_t body, time;
};

/* Milliseconds are usual, but would round most frame rates and the times of sound. */
static int64_t ticks_a_second(const struct cut_request *request)
{
    const struct track *track = request->track;
    bool whole = track->clock.tick * 1000 % track->timescale == 0;
    return whole && !request->pcm.samples ? 1000 : 1000000;
}

/* Hidden frames take the time of the first that is shown. */
static int64_t time_of(const struct cut_request *request, int64_t pts)
{
    int64_t since = max64(pts - request->shown.start, 0);
    return rescale(since, ticks_a_second(request), request->track->timescale);
}

static void end_cluster(struct clustering *state)
{
    if (state->is_open)
        ebml_set_size(&state->out->made, state->body_in_made,
                      extents_size(state->out) - state->body);
    state->is_open = false;
}

static void put_cue_point(struct buffer *out, int64_t time, int64_t position)
{
    int64_t place_size = ebml_size(ID_CUE_TRACK, 1) + ebml_size(ID_CUE_CLUSTER_POSITION, 8);
    ebml_put_head(out, ID_CUE_POINT,
                  ebml_size(ID_CUE_TIME, 8) + ebml_size(ID_CUE_TRACK_POSITIONS, place_size));
    ebml_put_wide(out, ID_CUE_TIME, time);
    ebml_put_head(out, ID_CUE_TRACK_POSITIONS, place_size);
    ebml_put_number(out, ID_CUE_TRACK, VIDEO_TRACK_NUMBER);
    ebml_put_wide(out, ID_CUE_CLUSTER_POSITION, position);
}

/* A keyframe starts a cluster, and so does a time that the open one can't count. */
static void enter_cluster(struct clustering *state, const struct block *block)
{
    bool is_cue = block->key && block->track == VIDEO_TRACK_NUMBER;
    int64_t since = block->time - state->time;
    if (state->is_open && !is_cue && since >= INT16_MIN && since <= INT16_MAX)
        return;
    end_cluster(state);
    if (is_cue)
        put_cue_point(state->cues, block->time, state->origin + extents_size(state->out));
    state->is_open = true;
    state->body_in_made = ebml_begin(&state->out->made, ID_CLUSTER);
    state->body = extents_size(state->out);
    state->time = block->time;
    ebml_put_number(&state->out->made, ID_TIMESTAMP, block->time);
}

static void put_frame(struct extents *out, enum extent_kind kind, struct range bytes)
{
    int64_t first = kind == EXTENT_UNSHOWN ? min64(range_length(bytes), 1) : range_length(bytes);
    extents_add(out, kind, bytes.start, first);
    extents_add(out, EXTENT_MEDIA, bytes.start + first, range_length(bytes) - first);
}

static void put_block(struct clustering *state, enum ebml_id id, const struct block *block)
{
    struct buffer *made = &state->out->made;
    bool marks_key = block->key && id == ID_SIMPLE_BLOCK;
    ebml_put_head(made, id, BLOCK_HEADER_SIZE + range_length(block->bytes));
    buffer_put_be(made, 0x80 | (uint64_t)block->track, 1);
    buffer_put_be(made, (uint16_t)(block->time - state->time), 2);
    buffer_put_be(made, (marks_key ? BLOCK_KEY : 0) | (block->hidden ? BLOCK_INVISIBLE : 0), 1);
    put_frame(state->out, block->kind, block->bytes);
}

/* In a group, a block is a keyframe unless it refers to another. */
static void put_group(struct clustering *state, const struct block *block)
{
    struct buffer *made = &state->out->made;
    int64_t more_size = ebml_size(ID_BLOCK_ADDITIONAL, block->alpha_size);
    int64_t additions_size = ebml_size(ID_BLOCK_MORE, more_size);
    ebml_put_head(made, ID_BLOCK_GROUP,
                  ebml_size(ID_BLOCK, BLOCK_HEADER_SIZE + range_length(block->bytes)) +
                      (block->key ? 0 : ebml_size(ID_REFERENCE_BLOCK, 8)) +
                      ebml_size(ID_BLOCK_ADDITIONS, additions_size));
    put_block(state, ID_BLOCK, block);
    if (!block->key)
        ebml_put_wide(made, ID_REFERENCE_BLOCK, state->last_time - block->time);
    ebml_put_head(made, ID_BLOCK_ADDITIONS, additions_size);
    ebml_put_head(made, ID_BLOCK_MORE, more_size);
    ebml_put_head(made, ID_BLOCK_ADDITIONAL, block->alpha_size);
    put_frame(state->out, block->kind,
              (struct range){block->bytes.end, block->bytes.end + block->alpha_size});
}

static void add_block(struct clustering *state, const struct block *block)
{
    enter_cluster(state, block);
    if (block->alpha_size)
        put_group(state, block);
    else
        put_block(state, ID_SIMPLE_BLOCK, block);
}

static void add_packet(struct clustering *state, const struct packet *packet)
{
    const struct cut_request *request = state->request;
    struct packet_parts parts = track_parts(request->track, packet->number);
    struct block block = {.track = VIDEO_TRACK_NUMBER,
                          .time = time_of(request, packet->pts),
                          .key = packet->sync,
                          .hidden = true,
                          .kind = EXTENT_MEDIA,
                          .bytes.end = packet->offset};
    for (int i = 0; i < parts.hidden_count; i++) {
        block.bytes = (struct range){block.bytes.end, block.bytes.end + parts.hidden_sizes[i]};
        add_block(state, &block);
        block.key = false;
    }
    block.hidden = packet->pts < request->shown.start || packet->pts >= request->shown.end;
    block.kind = block.hidden ? EXTENT_UNSHOWN : EXTENT_MEDIA;
    block.bytes = (struct range){block.bytes.end, packet->offset + packet->size};
    block.alpha_size = parts.alpha_size;
    add_block(state, &block);
    state->last_time = block.time;
}

/* Adds the chunks of PCM that start before this time. */
static void add_sound(struct clustering *state, int64_t time)
{
    const struct cut_request *request = state->request;
    const struct audio_format *format = &request->pcm.format;
    int64_t end = cut_pcm_border(request, time);
    while (state->next_sample < end) {
        int64_t first = state->next_sample, size = audio_sample_size(format);
        state->next_sample = min64(first + cut_pcm_chunk(&request->pcm), end);
        struct block block = {.track = AUDIO_TRACK_NUMBER,
                              .time = rescale(first, ticks_a_second(request), format->rate),
                              .key = true,
                              .kind = EXTENT_SOUND,
                              .bytes = {first * size, state->next_sample * size}};
        add_block(state, &block);
    }
}

static void add_part(struct clustering *state, size_t number, const struct cut_part *part)
{
    const struct cut_request *request = state->request;
    struct range times = cut_part_times(request, number, part);
    state->next_sample = cut_pcm_border(request, times.start);
    state->last_time = time_of(request, part->packets[0].dts - part->packets[0].duration);
    for (const struct packet *packet = part->packets; packet < part->packets + part->count;
         packet++) {
        add_sound(state, packet->dts - request->shown.start);
        add_packet(state, packet);
    }
    add_sound(state, times.end);
    end_cluster(state);
}

static bool write_part(struct clustering state, size_t number, struct error *err)
{
    const struct cut_request *request = state.request;
    struct cut_part part = {0};
    bool ok = request->get_part(request->context, number, &part, err);
    if (ok)
        add_part(&state, number, &part);
    free(part.packets);
    return ok && buffer_check(state.cues, err);
}

static void put_audio_entry(const struct audio_format *format, struct buffer *out)
{
    size_t entry = ebml_begin(out, ID_TRACK_ENTRY);
    ebml_put_number(out, ID_TRACK_NUMBER, AUDIO_TRACK_NUMBER);
    ebml_put_number(out, ID_TRACK_UID, AUDIO_TRACK_NUMBER);
    ebml_put_number(out, ID_TRACK_TYPE, TYPE_AUDIO_TRACK);
    ebml_put_text(out, ID_LANGUAGE, "und");
    ebml_put_text(out, ID_CODEC_ID,
                  format->type == SAMPLE_FLOAT ? "A_PCM/FLOAT/IEEE" : "A_PCM/INT/LIT");
    size_t audio = ebml_begin(out, ID_AUDIO);
    ebml_put_float(out, ID_SAMPLING_FREQUENCY, format->rate);
    ebml_put_number(out, ID_CHANNELS, format->channels);
    ebml_put_number(out, ID_BIT_DEPTH, audio_sample_size(format) * 8 / format->channels);
    ebml_end(out, audio);
    ebml_end(out, entry);
}

static void put_info_and_tracks(const struct cut_request *request, struct buffer *out)
{
    size_t info = ebml_begin(out, ID_INFO);
    ebml_put_number(out, ID_TIMESTAMP_SCALE, SECONDS(1) / ticks_a_second(request));
    ebml_put_float(out, ID_DURATION, (double)max64(time_of(request, request->shown.end), 1));
    ebml_put_text(out, ID_MUXING_APP, "gopfs");
    ebml_put_text(out, ID_WRITING_APP, "gopfs");
    ebml_end(out, info);

    size_t tracks = ebml_begin(out, ID_TRACKS);
    size_t entry = ebml_begin(out, ID_TRACK_ENTRY);
    buffer_put(out, request->description.data, request->description.left);
    int64_t duration = rescale(range_length(request->shown), SECONDS(1), request->track->timescale);
    ebml_put_number(out, ID_DEFAULT_DURATION, max64(duration / request->frames, 1));
    ebml_end(out, entry);
    if (request->pcm.samples)
        put_audio_entry(&request->pcm.format, out);
    ebml_end(out, tracks);
}

/* Returns where in `out` the position of the cues is to be filled in. */
static size_t put_seek_head(struct buffer *out)
{
    size_t head = ebml_begin(out, ID_SEEK_HEAD);
    size_t seek = ebml_begin(out, ID_SEEK);
    ebml_put_number(out, ID_SEEK_ID, ID_CUES);
    ebml_put_wide(out, ID_SEEK_POSITION, 0);
    ebml_end(out, seek);
    ebml_end(out, head);
    return out->size - 8;
}

/* The two that follow add the clusters and the cues, and set where the latter start in the file. */
static bool plan_whole(const struct cut_request *request, int64_t segment, struct cut_plan *out,
                       int64_t *cues_start, struct error *err)
{
    struct buffer cues = {0};
    struct clustering state = {request, .out = &out->file, .origin = -segment, .cues = &cues};
    bool ok = write_part(state, 0, err);
    *cues_start = extents_size(&out->file);
    ebml_put_bytes(&out->file.made, ID_CUES, buffer_cursor(&cues));
    buffer_free(&cues);
    return ok;
}

static bool survey_part(const struct cut_request *request, size_t number, struct cut_plan *plan,
                        int64_t *cues_size, struct error *err)
{
    struct extents clusters = {0};
    struct buffer cues = {0};
    bool ok =
        write_part((struct clustering){request, .out = &clusters, .cues = &cues}, number, err);
    if (ok)
        ok = cut_plan_add_fetches(plan, &clusters, err);
    extents_add(&plan->file, EXTENT_SECTION, (int64_t)number * SECTIONS_A_PART + SECTION_CLUSTERS,
                extents_size(&clusters));
    *cues_size = (int64_t)cues.size;
    extents_free(&clusters);
    buffer_free(&cues);
    return ok;
}

static bool plan_in_parts(const struct cut_request *request, int64_t segment, struct cut_plan *out,
                          int64_t *cues_start, struct error *err)
{
    int64_t *starts = allocate(request->part_count, sizeof *starts, err);
    int64_t *cue_sizes = allocate(request->part_count, sizeof *cue_sizes, err);
    out->notes = starts;
    out->notes_size = request->part_count * sizeof *starts;
    bool ok = starts && cue_sizes;
    for (size_t part = 0; ok && part < request->part_count; part++) {
        starts[part] = extents_size(&out->file) - segment;
        ok = survey_part(request, part, out, &cue_sizes[part], err);
    }
    *cues_start = extents_size(&out->file);
    size_t cues = ebml_begin(&out->file.made, ID_CUES);
    int64_t body = extents_size(&out->file);
    for (size_t part = 0; ok && part < request->part_count; part++)
        extents_add(&out->file, EXTENT_SECTION, (int64_t)part * SECTIONS_A_PART + SECTION_CUES,
                    cue_sizes[part]);
    ebml_set_size(&out->file.made, cues, extents_size(&out->file) - body);
    free(cue_sizes);
    return ok;
}

static bool plan(const struct cut_request *request, struct cut_plan *out, struct error *err)
{
    assert(request->description.left && !request->copy_audio && !request->prefix.left);
    assert(request->edit_count == 1);
    struct buffer *made = &out->file.made;
    int64_t segment = (int64_t)ebml_begin_segment(made);
    size_t cues_position = put_seek_head(made);
    put_info_and_tracks(request, made);
    int64_t cues_start;
    bool ok = request->part_count == 1 ? plan_whole(request, segment, out, &cues_start, err)
                                       : plan_in_parts(request, segment, out, &cues_start, err);
    if (!ok)
        return false;
    if (!cut_plan_add_fetches(out, &out->file, err))
        return false;
    buffer_patch_be(made, cues_position, (uint64_t)(cues_start - segment), 8);
    ebml_set_size(made, (size_t)segment, extents_size(&out->file) - segment);
    return true;
}

static bool section(const struct cut_request *request, const struct cut_plan *planned,
                    int64_t number, struct extents *out, struct error *err)
{
    size_t part = (size_t)number / SECTIONS_A_PART;
    bool wants_cues = number % SECTIONS_A_PART == SECTION_CUES;
    const int64_t *starts = planned->notes;
    struct extents other = {0};
    struct clustering state = {request, .out = wants_cues ? &other : out, .origin = starts[part],
                               .cues = wants_cues ? &out->made : &other.made};
    bool ok = write_part(state, part, err);
    if (ok)
        ok = extents_finish(&other, err);
    extents_free(&other);
    return ok;
}

const struct cut_writer matroska_cut_writer = {plan, section};
