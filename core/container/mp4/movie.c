#include "core/container/mp4/movie.h"

#include "core/base/text.h"
#include "core/container/mp4/box.h"

#include <stdlib.h>

enum { NORMAL_RATE = 0x10000 };

static bool is_one_of(const char *type, const char *types)
{
    for (; *types; types += 4)
        if (memcmp(type, types, 4) == 0)
            return true;
    return false;
}

bool description_is_pcm(const struct description *description)
{
    return is_one_of(description->type, "sowttwosin24in32fl32fl64lpcmipcmfpcmraw NONEulawalaw");
}

static uint64_t pcm_bits(const struct description *description)
{
    static const struct {
        const char *types;
        unsigned bits;
    } fixed[] = {{"ulawalaw", 8}, {"in24", 24}, {"in32fl32", 32}, {"fl64", 64}};
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        if (is_one_of(description->type, fixed[i].types))
            return fixed[i].bits;
    return cursor_peek_be(description->entry, 26, 2);
}

/* The bytes of one PCM sample of all channels, by QuickTime's three versions of the entry. */
static uint32_t pcm_unit_size(const struct description *description)
{
    struct cursor entry = description->entry;
    uint64_t version = cursor_peek_be(entry, 16, 2);
    if (version == 1 && !is_one_of(description->type, "ipcmfpcm"))
        return (uint32_t)cursor_peek_be(entry, 44, 4);
    if (version == 2)
        return (uint32_t)cursor_peek_be(entry, 64, 4);
    uint64_t channels = cursor_peek_be(entry, 24, 2);
    return (uint32_t)(channels * pcm_bits(description) / 8);
}

/* Skips a header box's version, flags and two dates. Returns the size of its wide fields. */
static unsigned skip_dates(struct cursor *box)
{
    unsigned wide = cursor_be32(box) >> 24 ? 8 : 4;
    cursor_skip(box, 2 * (uint64_t)wide);
    return wide;
}

struct stored_edit {
    int64_t duration, start; /* in the movie's timescale, and in the track's; -1: it is empty */
    bool normal_rate;
};

static bool take_edit(struct cursor *elst, unsigned wide, struct stored_edit *out)
{
    uint64_t duration = cursor_be(elst, wide);
    uint64_t stored = cursor_be(elst, wide);
    *out = (struct stored_edit){.duration = (int64_t)duration,
                                .start = wide == 8 ? (int64_t)stored : (int32_t)stored,
                                .normal_rate = cursor_be32(elst) == NORMAL_RATE};
    return !elst->failed && duration >> 56 == 0 && out->start >= -1 && out->start >> 56 <= 0;
}

/* One that goes on where the last one ended only lengthens that. */
static bool add_later_edit(struct movie_track *track, struct edit edit, size_t *capacity,
                           struct error *err)
{
    int count = track->later_edit_count;
    struct edit *last = count ? &track->later_edits[count - 1] : NULL;
    int64_t *end = last ? &last->media.end : &track->end;
    if (edit.media.start == *end && edit.shift == (last ? last->shift : 0)) {
        *end = edit.media.end;
        track->joined_edits = true;
        return true;
    }
    if (count == MOST_EDITS - 1)
        return error_set(err, EREFUSED, "it has more than %d edits", MOST_EDITS);
    if (!array_reserve(&track->later_edits, capacity, (size_t)count, sizeof edit, err))
        return false;
    track->later_edits[track->later_edit_count++] = edit;
    return true;
}

/* As FFmpeg does, this plays every edit at the normal rate, and shows the video's first frames in
 * an empty edit that follows another. The audio is silent there. */
static bool parse_edits(struct cursor trak, bool visual, int64_t movie_timescale,
                        struct movie_track *track, struct error *err)
{
    struct cursor elst = box_find(trak, "edts/elst");
    unsigned wide = cursor_be32(&elst) >> 24 ? 8 : 4;
    size_t capacity = 0;
    int64_t played = 0; /* where the edits so far end */
    track->end = INT64_MAX;
    for (uint32_t left = cursor_be32(&elst); left; left--) {
        struct stored_edit edit;
        if (!take_edit(&elst, wide, &edit) || track->delay >> 56 || played >> 56)
            return error_set(err, EDAMAGED, "its edit list is cut short or out of range");
        int64_t length = rescale(edit.duration, track->timescale, movie_timescale);
        track->changes_speed |= !edit.normal_rate && edit.start >= 0;
        if (!track->edited && edit.start == -1) {
            track->delay += edit.duration;
        } else if (!track->edited) {
            if (edit.duration == 0 && left > 1)
                continue;
            track->edited = true;
            track->start = edit.start;
            played = edit.start + length;
            track->end = edit.duration ? played : INT64_MAX;
        } else if (length && (visual || edit.start >= 0)) {
            struct edit later = {{edit.start, edit.start + length}, played - edit.start};
            if (!add_later_edit(track, later, &capacity, err))
                return false;
            played += length;
        } else {
            played += length;
        }
    }
    return true;
}

/* Where the packets have start codes, the record is empty or holds units with start codes too. */
static bool is_record(struct cursor record)
{
    return record.left > 0 && cursor_peek_be(record, 0, 3) > 1;
}

static bool parse_nal_config(struct description *description, struct error *err)
{
    struct cursor boxes = cursor_at(description->entry, VISUAL_ENTRY_SIZE);
    struct cursor avc = box_find(boxes, "avcC");
    if (is_record(avc))
        return nal_config_parse(NAL_H264, avc, &description->nal, err);
    struct cursor hevc = box_find(boxes, "hvcC");
    if (is_record(hevc))
        return nal_config_parse(NAL_HEVC, hevc, &description->nal, err);
    return true;
}

static bool take_description(struct cursor *stsd, bool visual, struct description *out,
                             struct error *err)
{
    struct box box;
    if (!box_next(stsd, &box) || box.whole.left - box.body.left != 8 || box.body.left < 8)
        return error_set(err, EDAMAGED, "stsd is cut short");
    out->entry = box.whole;
    memcpy(out->type, box.type, sizeof box.type);
    if (is_one_of(box.type, "encvencadrmidrms"))
        return error_set(err, EREFUSED, "it is encrypted");
    if (!visual)
        return true;
    return parse_nal_config(out, err);
}

static bool parse_descriptions(struct cursor stbl, bool visual, struct movie_track *track,
                               struct error *err)
{
    struct cursor stsd = box_find(stbl, "stsd");
    track->stsd_version = cursor_be32(&stsd) >> 24;
    uint32_t count = cursor_be32(&stsd);
    if (count < 1 || count > MOST_DESCRIPTIONS)
        return error_set(err, EDAMAGED, "it has %u sample descriptions, not 1 to %d", count,
                         MOST_DESCRIPTIONS);
    track->descriptions = allocate(count, sizeof *track->descriptions, err);
    if (!track->descriptions)
        return false;
    track->description_count = (int)count;
    for (uint32_t i = 0; i < count; i++)
        if (!take_description(&stsd, visual, &track->descriptions[i], err))
            return false;
    return true;
}

static bool refers_to_other_files(struct cursor trak)
{
    struct cursor dref = cursor_at(box_find(trak, "mdia/minf/dinf/dref"), 8);
    for (struct box box; box_next(&dref, &box);)
        if (!(cursor_peek_be(box.body, 0, 4) & 1) && box.body.left > 5)
            return true;
    return false;
}

static bool parse_samples(struct cursor stbl, bool visual, struct movie_track *track,
                          struct error *err)
{
    bool pcm = !visual && description_is_pcm(track->descriptions);
    uint32_t unit = pcm ? pcm_unit_size(track->descriptions) : 1;
    return samples_parse(stbl, track->description_count, unit ? unit : 1, &track->samples, err);
}

/* Old QuickTime files count compressed audio as they do PCM: in samples of one tick and one byte.
 * Silence in Vorbis has packets of one byte too, but they last longer. */
static bool lacks_packet_sizes(const struct movie_track *audio)
{
    const struct samples *samples = &audio->samples;
    return !description_is_pcm(audio->descriptions) && samples->common_size == 1 &&
           samples->count > 1 && samples->duration == samples->count;
}

static bool parse_track(struct cursor trak, bool visual, int64_t movie_timescale,
                        struct movie_track *track, struct error *err)
{
    struct cursor tkhd = box_find(trak, "tkhd");
    unsigned wide = skip_dates(&tkhd);
    track->id = cursor_be32(&tkhd);
    cursor_skip(&tkhd, 12 + wide);
    track->placement = cursor_take(&tkhd, 52);

    struct cursor mdhd = box_find(trak, "mdia/mdhd");
    wide = skip_dates(&mdhd);
    track->timescale = cursor_be32(&mdhd);
    track->language = (unsigned)cursor_peek_be(mdhd, wide, 2);

    struct cursor stbl = box_find(trak, "mdia/minf/stbl");
    if (tkhd.failed || stbl.failed || track->timescale < 1 || track->timescale > INT32_MAX)
        return error_set(err, EDAMAGED, "its tkhd, mdhd or stbl is missing or invalid");
    if (refers_to_other_files(trak))
        return error_set(err, EREFUSED, "its samples lie in another file");
    if (!parse_edits(trak, visual, movie_timescale, track, err))
        return false;
    if (!parse_descriptions(stbl, visual, track, err))
        return false;
    return parse_samples(stbl, visual, track, err);
}

static bool check_extent(const struct samples *samples, int64_t file_size, struct error *err)
{
    if (samples->count == 0)
        return true;
    struct packet last = samples_at(samples, samples->count - 1);
    if (samples->count > file_size || last.offset + last.size > file_size)
        return error_set(
            err, EDAMAGED, "it is truncated: %lld samples up to byte %lld, in %lld bytes",
            (long long)samples->count, (long long)(last.offset + last.size), (long long)file_size);
    return true;
}

static void movie_track_free(struct movie_track *track)
{
    samples_free(&track->samples);
    free(track->descriptions);
    free(track->later_edits);
    *track = (struct movie_track){0};
}

/* Audio that can't be cut costs the clips their sound, and nothing else. */
static bool add_track(struct cursor trak, bool visual, int64_t file_size, struct movie *movie,
                      struct error *err)
{
    struct movie_track *track = visual ? &movie->video : &movie->audio;
    if (!visual && movie->audio_problem)
        return true;
    movie_track_free(track);
    if (!parse_track(trak, visual, movie->timescale, track, err))
        goto fail;
    if (!visual && lacks_packet_sizes(track)) {
        movie->audio_needs_scan = true;
        error_format(err, EREFUSED, "its tables don't give the sizes of its packets");
        goto fail;
    }
    if (!check_extent(&track->samples, file_size, err))
        goto fail;
    movie->heap += track->samples.heap +
                   (size_t)track->description_count * sizeof *track->descriptions +
                   (size_t)track->later_edit_count * sizeof *track->later_edits;
    return true;

fail:
    movie_track_free(track);
    if (visual || !error_is_permanent(err))
        return error_wrap(err, "%s track", visual ? "video" : "audio");
    movie->audio_problem = text_copy(err->text, err);
    return movie->audio_problem != NULL;
}

bool movie_is_fragmented(struct cursor moov)
{
    return !box_find(moov, "mvex").failed;
}

static bool drop_audio_at_other_speed(struct movie *movie, struct error *err)
{
    if (!movie->audio.description_count ||
        !(movie->video.changes_speed || movie->audio.changes_speed))
        return true;
    movie_track_free(&movie->audio);
    movie->audio_problem = text_copy("its edit list changes the speed", err);
    return movie->audio_problem != NULL;
}

static bool parse(struct cursor moov, int64_t file_size, bool needs_samples, struct movie *out,
                  struct error *err)
{
    *out = (struct movie){.moov_size = moov.left};
    struct cursor mvhd = box_find(moov, "mvhd");
    unsigned wide = skip_dates(&mvhd);
    out->timescale = max64(cursor_be32(&mvhd), 1); /* as FFmpeg mends a 0 */
    cursor_skip(&mvhd, wide);
    out->placement = cursor_take(&mvhd, 76);
    if (mvhd.failed)
        return error_set(err, EDAMAGED, "mvhd is missing or invalid");
    for (struct box box; box_next(&moov, &box);) {
        struct cursor hdlr = box_find(box.body, "mdia/hdlr");
        bool visual = cursor_starts_with(cursor_at(hdlr, 8), "vide", 4);
        if (!text_is(box.type, "trak") ||
            !(visual || cursor_starts_with(cursor_at(hdlr, 8), "soun", 4)))
            continue;
        /* This tells what ftyp would, which may lie a request away. */
        out->quicktime |= cursor_starts_with(cursor_at(hdlr, 4), "mhlr", 4);
        const struct movie_track *known = visual ? &out->video : &out->audio;
        if (needs_samples ? known->samples.count : known->description_count)
            continue;
        if (!add_track(box.body, visual, file_size, out, err))
            return false;
    }
    if (out->video.samples.count > MOST_FRAMES)
        return error_set(err, EREFUSED, "it has %lld frames, above the limit of %d",
                         (long long)out->video.samples.count, MOST_FRAMES);
    if (needs_samples ? !out->video.samples.count : !out->video.description_count)
        return error_set(err, EDAMAGED, "it has no video track");
    return drop_audio_at_other_speed(out, err);
}

bool movie_parse(struct cursor moov, int64_t file_size, struct movie *out, struct error *err)
{
    return parse(moov, file_size, true, out, err);
}

bool movie_parse_header(struct cursor moov, int64_t file_size, struct movie *out, struct error *err)
{
    return parse(moov, file_size, false, out, err);
}

void movie_free(struct movie *movie)
{
    movie_track_free(&movie->video);
    movie_track_free(&movie->audio);
    free(movie->audio_problem);
    movie->audio_problem = NULL;
}
