#include "core/container/scan/pass.h"

#include "core/base/pool.h"
#include "core/base/text.h"
#include "core/container/scan/avi_index.h"
#include "core/container/scan/record_join.h"

#include <libavutil/avstring.h>
#include <unistd.h>

enum { PACKETS_PER_CHECK = 4096 };
/* A record, and the making of its tables, take about so small a share of a video. */
enum { TABLES_SHARE = 32, LARGEST_GUESS = 64 << 20 };
#define WORTH_HALVING MIB(16)

struct pass {
    struct scan_window window;
    struct recorder recorder;
    struct resume resume;
    struct framing *framing;
    AVPacket *packet;
    bool always_patient;
    int64_t first_restart; /* the frame that this try starts from */
    bool ended;
    struct halves *halves; /* while it is one of two */
};

/* A local video is scanned from its start and from its middle at once. The passes meet at a frame
 * that both take for a restart point, so from there on they agree. If they don't meet, or their
 * records can't be joined, the first goes on alone. */
struct halves {
    struct pass *first, second;
    struct scan_record second_record;
    _Atomic int64_t meeting; /* the position of the second's first restart point, or 0 */
    bool has_met;            /* the first has come there */
    atomic_bool given_up;
};

static bool fail_lost(struct error *err)
{
    return error_set(err, EDAMAGED, "its packets differ from those of the checkpoint");
}

/* The first audio stream, if anything says how fast it plays. The demuxer may skip the others. */
static AVStream *choose_streams(const struct demux *demux)
{
    AVStream *audio = NULL;
    for (unsigned i = 0; i < demux->format->nb_streams; i++) {
        AVStream *stream = demux->format->streams[i];
        if (!audio && stream->codecpar->codec_type == AVMEDIA_TYPE_AUDIO)
            audio = stream;
        else if (stream != demux->video)
            stream->discard = AVDISCARD_ALL;
    }
    return audio && audio->codecpar->sample_rate > 0 ? audio : NULL;
}

static bool is_above_limit(const struct region *video)
{
    return video->source->remote && video->length > video->source->io->options.scan_limit;
}

static bool fail_above_limit(const struct region *video, struct error *err)
{
    return error_set(err, EREFUSED,
                     "its frames are numbered by reading all of it, and at %s it is above "
                     "scan_limit=; raise that, or store it as MP4 with `gopfs pack --remux`",
                     text_of_size(video->length).text);
}

static bool open_demuxer(struct request *req, struct pass *pass)
{
    struct recorder *recorder = &pass->recorder;
    if (is_above_limit(&pass->window.video)) {
        bool may_have_index;
        if (!avi_index_may_serve(req, &pass->window.video, &may_have_index))
            return false;
        if (!may_have_index)
            return fail_above_limit(&pass->window.video, &req->error);
    }
    struct demux_input input = {pass->window.video.length, scan_window_read, &pass->window};
    recorder->demux = demux_open_input(req, input, DEMUX_STREAM_INFO);
    if (!recorder->demux)
        return false;
    recorder->audio = choose_streams(recorder->demux);
    recorder_begin(recorder, &pass->window);
    return true;
}

static bool begin_packets(struct request *req, struct pass *pass)
{
    struct recorder *recorder = &pass->recorder;
    struct checkpoint_marks *marks = &recorder->record->summary.marks;
    if (is_above_limit(&pass->window.video))
        return fail_above_limit(&pass->window.video, &req->error);
    pass->packet = av_packet_alloc();
    if (!pass->packet)
        return error_memory(&req->error);
    pass->framing = framing_new(recorder->demux, marks->restart.frame > 0, &req->error);
    if (!pass->framing)
        return false;
    if (!resume_begin(req, &pass->resume, recorder->demux, recorder->audio != NULL, marks))
        return false;
    /* Opening and seeking may have looked at the file's end. */
    pass->window.farthest_read = recorder->demux->format->pb->pos;
    /* Even on a link that they all share, so many arrive in half of the time. */
    pass->window.least_ahead = recorder->record->summary.tries.fetches / 2;
    return true;
}

static void note_restart(struct pass *pass, int64_t position)
{
    struct halves *halves = pass->halves;
    int64_t meeting = halves->meeting;
    if (pass != halves->first) {
        if (!meeting)
            halves->meeting = position;
    } else if (meeting && position >= meeting && !halves->has_met) {
        halves->has_met = position == meeting;
        if (!halves->has_met)
            halves->given_up = true;
    }
}

/* The first stops once the second's times have settled, as they have by a restart point's rule. */
static bool has_done_its_half(const struct pass *pass)
{
    const struct halves *halves = pass->halves;
    if (!halves)
        return false;
    int64_t restart = pass->recorder.record->summary.marks.restart.position;
    return halves->given_up ||
           (pass == halves->first && halves->has_met && restart >= halves->meeting);
}

static bool take_frame(struct request *req, struct pass *pass, struct framed *frame)
{
    if (pass->halves && frame->restart)
        note_restart(pass, frame->packet->pos);
    enum resume_verdict verdict = resume_see_frame(&pass->resume, frame);
    if (verdict == RESUME_LOST)
        return fail_lost(&req->error);
    if (verdict == RESUME_KNOWN)
        return true;
    if (!recorder_add_frame(req, &pass->recorder, frame, pass->resume.video.position))
        return false;
    resume_keep_frame(&pass->resume);
    return true;
}

/* NULL is the end. */
static bool frame_packet(struct request *req, struct pass *pass, AVPacket *packet)
{
    if (!framing_send(pass->framing, packet, &req->error))
        return false;
    for (struct framed *frame; (frame = framing_receive(pass->framing));)
        if (!take_frame(req, pass, frame))
            return false;
    return true;
}

static bool take_video(struct request *req, struct pass *pass)
{
    enum resume_verdict verdict = resume_see_video(&pass->resume, pass->packet);
    if (verdict == RESUME_LOST)
        return fail_lost(&req->error);
    if (verdict == RESUME_KNOWN)
        return true;
    return frame_packet(req, pass, pass->packet);
}

static bool take_audio(struct request *req, struct pass *pass)
{
    struct resume *resume = &pass->resume;
    enum resume_verdict verdict = resume_see_audio(resume, pass->packet);
    if (verdict == RESUME_LOST)
        return fail_lost(&req->error);
    if (verdict == RESUME_KNOWN)
        return true;
    /* Audio that a demuxer takes out of the video's packets may have no position of its own. */
    int64_t position = resume->audio.position < 0 ? resume->video.position : resume->audio.position;
    if (!recorder_add_audio(req, &pass->recorder, pass->packet, position, resume->frames))
        return false;
    resume_keep_audio(resume);
    return true;
}

static bool take_packet(struct request *req, struct pass *pass)
{
    const struct recorder *recorder = &pass->recorder;
    const AVPacket *packet = pass->packet;
    if (packet->stream_index == recorder->demux->video->index)
        return take_video(req, pass);
    if (recorder->audio && packet->stream_index == recorder->audio->index && packet->size)
        return take_audio(req, pass);
    return true;
}

static bool check_size(const struct pass *pass, struct error *err)
{
    const struct scan_record *record = pass->recorder.record;
    if (!record_check(record, err))
        return false;
    return io_check_memory(pass->window.video.source->io, "its table of packets",
                           record_cost(record), err);
}

/* Whether the next try would start further on than this one did. */
static bool has_advanced(const struct pass *pass)
{
    const struct record_summary *summary = &pass->recorder.record->summary;
    return !summary->tries.cannot_seek && summary->marks.restart.frame != pass->first_restart;
}

static bool take_packets(struct request *req, struct pass *pass)
{
    for (int64_t count = 1; !has_done_its_half(pass); count++) {
        if (!demux_read(req, pass->recorder.demux, pass->packet, &pass->ended))
            return false;
        if (pass->ended)
            return frame_packet(req, pass, NULL);
        if (!take_packet(req, pass))
            return false;
        if (has_advanced(pass)) {
            pass->window.patient = pass->always_patient;
            pass->window.keeps = false;
        }
        if (count % PACKETS_PER_CHECK == 0) {
            if (!check_size(pass, &req->error))
                return false;
        }
    }
    return true;
}

static void pass_free(struct pass *pass)
{
    framing_free(pass->framing);
    av_packet_free(&pass->packet);
    recorder_free(&pass->recorder);
    demux_free(pass->recorder.demux);
    scan_window_free(&pass->window);
}

static bool is_worth_halving(const struct pass *pass)
{
    const struct region *video = &pass->window.video;
    const AVFormatContext *format = pass->recorder.demux->format;
    return !video->source->remote && video->length >= WORTH_HALVING && pass->first_restart == 0 &&
           av_match_list(format->iformat->name, "matroska,mpegts", ',') > 0 &&
           format->duration > 0 && processor_count() > 1;
}

static bool seek_to_middle(struct request *req, const struct pass *pass)
{
    struct demux *demux = pass->recorder.demux;
    if (pass->recorder.record->summary.layouts[SCANNED_VIDEO].stride)
        return demux_seek(req, demux, pass->window.video.length / 2, AVSEEK_FLAG_BYTE);
    int64_t start = demux->format->start_time == AV_NOPTS_VALUE ? 0 : demux->format->start_time;
    int64_t middle = av_sat_add64(start, demux->format->duration / 2);
    return demux_seek(req, demux, av_rescale_q(middle, AV_TIME_BASE_Q, demux->video->time_base),
                      AVSEEK_FLAG_BACKWARD);
}

static bool take_second_half(struct request *req, struct pass *pass)
{
    if (!open_demuxer(req, pass))
        return false;
    if (!seek_to_middle(req, pass))
        return false;
    if (!begin_packets(req, pass))
        return false;
    if (!take_packets(req, pass))
        return false;
    return record_check(pass->recorder.record, &req->error);
}

/* A failure of the second is left for the first to meet and report. */
static bool take_half(struct request *req, void *context, int64_t number)
{
    struct halves *halves = context;
    if (number == 1) {
        if (!halves->given_up && !take_second_half(req, &halves->second))
            halves->given_up = true;
        return true;
    }
    bool ok = take_packets(req, halves->first);
    if (!ok || halves->first->ended)
        halves->given_up = true;
    return ok;
}

/* The record becomes complete if all goes well. The second has no spill, and fails for want of it.
 */
static bool take_halves(struct request *req, struct pass *pass)
{
    struct halves halves = {.first = pass};
    const struct scan_window *window = &pass->window;
    halves.second = (struct pass){
        .window = {.video = window->video, .patient = true, .patience = window->patience},
        .recorder = {.record = &halves.second_record, .spill = -1},
        .always_patient = true,
        .halves = &halves};
    struct parallel_loop loop = {.count = 2, .threads = 2, .context = &halves, .work = take_half};
    pass->halves = &halves;
    bool ok = parallel_run(req, &loop);
    pass->halves = NULL;
    if (ok && !halves.given_up)
        record_join(pass->recorder.record, &halves.second_record);
    pass_free(&halves.second);
    record_free(&halves.second_record);
    return ok;
}

static bool scan_to_end(struct request *req, struct pass *pass)
{
    struct record_summary *summary = &pass->recorder.record->summary;
    if (!open_demuxer(req, pass))
        return false;
    if (summary->counts[SCANNED_VIDEO] == 0) {
        if (!avi_index_record(req, &pass->recorder))
            return false;
    }
    if (summary->complete)
        return true;
    if (!begin_packets(req, pass))
        return false;
    if (is_worth_halving(pass)) {
        if (!take_halves(req, pass))
            return false;
    }
    if (!summary->complete && !pass->ended) {
        if (!take_packets(req, pass))
            return false;
    }
    pass->resume.lost = !resume_has_caught_up(&pass->resume);
    if (pass->resume.lost)
        return fail_lost(&req->error);
    if (summary->counts[SCANNED_VIDEO] == 0)
        return error_set(&req->error, EDAMAGED, "it has no keyframe, or shows no frame");
    summary->complete = true;
    return true;
}

static bool empty_record(struct scan_record *record, int spill, struct error *err)
{
    struct scan_tries tries = record->summary.tries;
    record_free(record);
    record->summary.tries = tries;
    if (ftruncate(spill, 0) != 0 || lseek(spill, 0, SEEK_SET) != 0)
        return error_errno(err, errno);
    return true;
}

static void note_try(const struct pass *pass, struct scan_tries *tries)
{
    const struct scan_window *window = &pass->window;
    bool advanced = has_advanced(pass);
    tries->was_cut = true;
    tries->fetches = window->fetches;
    tries->stuck = !advanced && window->could_not_keep && window->loads <= tries->loads;
    tries->loads = advanced ? 0 : window->loads;
}

static bool try_once(struct request *req, struct pass *pass, bool *resumable)
{
    struct scan_record *record = pass->recorder.record;
    struct scan_tries *tries = &record->summary.tries;
    struct scan_window *window = &pass->window;
    window->patient = pass->always_patient || tries->stuck;
    window->patience = request_patience(req);
    window->finds_kept = tries->was_cut;
    window->keeps = tries->was_cut && !pass->always_patient;
    pass->first_restart = tries->cannot_seek ? 0 : record->summary.marks.restart.frame;
    if (pass->first_restart == 0) {
        if (!empty_record(record, pass->recorder.spill, &req->error))
            return false;
    }
    bool ok = scan_to_end(req, pass);
    if (window->patient && ok)
        request_credit(req, window->patience, clock_now());
    *resumable = !ok && window->failed;
    if (*resumable)
        note_try(pass, tries);
    pass_free(pass);
    return ok;
}

bool scan_pass(struct request *req, const struct region *video, struct digest key,
               struct scan_record *record, int spill, bool *resumable)
{
    const struct source *source = video->source;
    int64_t tables = min64(video->length / TABLES_SHARE, LARGEST_GUESS);
    struct cache_need need = {.bytes = scan_window_cost(video) + tables, .remote = source->remote};
    *resumable = false;
    if (!cache_admit(req, source->io->cache, need))
        return false;
    const struct pass start = {.window = {.video = *video, .key = key},
                               .recorder = {.record = record, .spill = spill},
                               .always_patient = !source->remote || source->io->finishes_scans};
    struct pass pass = start;
    bool ok = try_once(req, &pass, resumable);
    if (!ok && pass.resume.lost) {
        record->summary.tries.cannot_seek = true;
        pass = start;
        ok = try_once(req, &pass, resumable);
    }
    if (source->remote && record->summary.tries.was_cut && !*resumable)
        scan_window_remove_kept(video, key);
    return ok;
}
