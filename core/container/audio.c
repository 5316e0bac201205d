#include "core/container/audio.h"

#include "core/base/text.h"
#include "core/container/mp4/movie.h"
#include "core/container/mp4/sample_entry.h"

enum { GAP_WITNESSES = 32 };
enum { SOUND_ENTRY_SIZE = 36, MPEG2_AUDIO = 0x69, MPEG1_AUDIO = 0x6b, VORBIS = 0xdd };
/* A packet of MP3 may keep this much of its data in earlier ones, which have headers besides. */
enum { MP3_RESERVOIR = 511, MP3_HEADERS = 38, MP3_MOST_EARLIER = 32 };
#define FARTHEST (INT64_C(1) << 60)

static const struct samples *samples_of(const struct track *track)
{
    assert(track->movie->audio.samples.count > 0);
    return &track->movie->audio.samples;
}

int64_t audio_timescale(const struct track *track)
{
    return track->movie->audio.timescale;
}

int64_t audio_packet_count(const struct track *track)
{
    return samples_of(track)->count;
}

struct packet audio_packet(const struct track *track, int64_t number)
{
    return samples_at(samples_of(track), number);
}

int64_t audio_packet_size(const struct track *track, int64_t number)
{
    return samples_size(samples_of(track), number);
}

int64_t audio_packet_at(const struct track *track, int64_t time)
{
    return max64(samples_from_time(samples_of(track), time + 1) - 1, 0);
}

int64_t audio_packets_alike(const struct track *track, int64_t number)
{
    return samples_alike(samples_of(track), number);
}

/* A muxer states a gap as a longer duration of the packet before it, which shows against the
 * packets that follow. */
int64_t audio_sounding_time(const struct track *track, int64_t number)
{
    const struct samples *samples = samples_of(track);
    struct packet near[GAP_WITNESSES + 1];
    int64_t count = min64(GAP_WITNESSES + 1, samples->count - number);
    samples_get(samples, number, count, near);
    int64_t usual = 0;
    for (int64_t i = 1; i < count; i++)
        usual = max64(usual, near[i].duration);
    return count > 2 && near[0].duration > usual + usual / 2 ? usual : max64(near[0].duration, 0);
}

int64_t audio_time_of(const struct track *track, int64_t pts, int64_t rate)
{
    const struct movie *movie = track->movie;
    const struct movie_track *video = &movie->video, *audio = &movie->audio;
    /* Rounded once, so that the result is the sample nearest to the frame's start. */
    int128 unit = (int128)video->timescale * movie->timescale;
    int128 time = (int128)(pts - video->start) * movie->timescale +
                  (int128)(video->delay - audio->delay) * video->timescale;
    int128 twice = 2 * time * rate + unit;
    int128 nearest = twice / (2 * unit) - (twice % (2 * unit) < 0);
    int64_t bounded = nearest > FARTHEST    ? FARTHEST
                      : nearest < -FARTHEST ? -FARTHEST
                                            : (int64_t)nearest;
    return bounded + rescale(audio->start, rate, audio->timescale);
}

int64_t audio_duration(const struct track *track)
{
    return samples_of(track)->duration;
}

static uint64_t object_type_of(const struct description *description)
{
    struct cursor extensions = cursor_at(description->entry, SOUND_ENTRY_SIZE);
    return cursor_peek_be(sample_entry_object_type(extensions), 0, 1);
}

bool audio_can_be_copied(const struct track *track)
{
    return !track->foreign_audio && object_type_of(track->movie->audio.descriptions) != VORBIS;
}

static bool may_be_mp3(const struct description *description)
{
    uint64_t type = object_type_of(description);
    return type == MPEG1_AUDIO || type == MPEG2_AUDIO || text_is(description->type, ".mp3");
}

/* Where a decoder has to start for its output to be right from the packet `first` on. */
static int64_t preroll_start(const struct track *track, int64_t first)
{
    const struct description *description = track->movie->audio.descriptions;
    if (description_is_pcm(description))
        return first;
    int64_t start = max64(first - (text_is(description->type, "Opus") ? 16 : 2), 0);
    if (!may_be_mp3(description))
        return start;
    int64_t earliest = max64(start - MP3_MOST_EARLIER, 0);
    for (int64_t kept = 0; kept < MP3_RESERVOIR && start > earliest; start--)
        kept += audio_packet_size(track, start - 1) - MP3_HEADERS;
    return start;
}

bool audio_stretch_of(const struct track *track, struct range shown, struct audio_stretch *out)
{
    const struct movie *movie = track->movie;
    const struct samples *samples = samples_of(track);
    int64_t timescale = audio_timescale(track);
    int64_t start = audio_time_of(track, shown.start, timescale);
    int64_t length = rescale(range_length(shown), timescale, movie->video.timescale);
    *out = (struct audio_stretch){.times = {start, start + length}};

    struct range audible = {movie->audio.start, min64(samples->duration, movie->audio.end)};
    struct range heard = range_overlap(out->times, audible);
    int64_t first = audio_packet_at(track, heard.start);
    struct packet packet = samples_at(samples, first);
    int64_t into = max64(heard.start - packet.dts, 0);
    if (into >= audio_sounding_time(track, first)) {
        heard.start = max64(heard.start, packet.dts + packet.duration);
        first++;
        into = 0;
    }
    if (heard.start >= heard.end || first == samples->count)
        return false;

    out->heard = heard;
    out->first = first;
    out->into = into;
    out->packets = (struct range){preroll_start(track, first),
                                  max64(samples_from_time(samples, heard.end), first + 1)};
    return true;
}
