"""Kinds of video, and combinations of them, that the corpus lacks.

Each table maps a file name to a function that writes that file. At 30 fps a frame is 512 ticks.
"""

from pathlib import Path

import av

from harness import boxes
from harness.boxes import TABLES, Box
from harness.corpus import made_once
from harness.media import X264, X265, encode, ffmpeg

FRAME = 512
DELAY = 2 * FRAME  # The first pts of a B-pyramid, which the edit list takes away.


def encoded(options, **settings):
    return lambda out: encode(out, options, **{"frames": 72, **settings})


def part(out, name, make):
    """Make an ingredient of `out`."""
    path = out.with_name(f"{name}-of-{out.stem}.mp4")
    make(path)
    return path


def copied(make, before="", after=""):
    """Stream-copy, with options before and after the input."""
    return lambda out: ffmpeg(before, "-i", part(out, "source", make), "-c copy", after, out)


def joined(*makers):
    def write(out):
        listing = out.with_suffix(".txt")
        parts = [part(out, str(n), make) for n, make in enumerate(makers)]
        listing.write_text("".join(f"file {path.name}\n" for path in parts))
        ffmpeg("-f concat -i", listing, "-c copy", out)

    return write


def edited(make, *changes, save=bytes):
    def write(out):
        movie = Box.load(part(out, "plain", make))
        for change in changes:
            change(movie)
        out.write_bytes(save(movie))

    return write


def with_edits(make, *edits, version=0):
    return edited(make, lambda movie: boxes.set_edits(movie, *edits, version=version))


def two_descriptions(first, second):
    def write(out):
        other = Box.load(part(out, "second", second))
        edited(first, lambda movie: boxes.append_with_own_description(movie, other))(out)

    return write


def parameter_sets(record, hevc):
    """The units of an avcC or hvcC record, as they stand in a sample."""
    units, at = b"", 23 if hevc else 5
    for _ in range(record[22] if hevc else 2):
        count, at = (record[at + 2], at + 3) if hevc else (record[at] & 31, at + 1)
        for _ in range(count):
            size = int.from_bytes(record[at : at + 2])
            units += size.to_bytes(4) + record[at + 2 : at + 2 + size]
            at += 2 + size
    return units


def sets_sent_once(first, second):
    """The only parameter sets in band are the second part's, at its first keyframe."""

    def write(out):
        paths = part(out, "first", first), part(out, "second", second)
        with av.open(paths[0]) as one, av.open(paths[1]) as two, av.open(out, "w") as both:
            stream = both.add_stream_from_template(one.streams.video[0])
            codec = two.streams.video[0].codec_context
            sets = parameter_sets(codec.extradata, codec.name == "hevc")
            length = one.streams.video[0].frames * FRAME
            for container, delay, prefix in (one, 0, b""), (two, length, sets):
                for n, old in enumerate(packet for packet in container.demux() if packet.size):
                    new = av.Packet((b"" if n else prefix) + bytes(old))
                    new.pts, new.dts, new.duration = old.pts + delay, old.dts + delay, FRAME
                    new.time_base, new.is_keyframe = old.time_base, old.is_keyframe
                    new.stream = stream
                    both.mux(new)

    return write


def repeat_a_pts(movie):
    deltas = movie[TABLES]["stts"].each_value()
    for sample in 5, 19:  # Inside a GOP, and between two.
        deltas[sample : sample + 2] = 0, 2 * FRAME
    movie[TABLES]["stts"].set_each_value(deltas)


def zero_the_last_delta(movie):
    movie[TABLES]["stts"].set_each_value([*movie[TABLES]["stts"].each_value()[:-1], 0])


def with_mdat_to_the_end(out):
    data = bytearray(part(out, "plain", encoded(f"{CLOSED} -movflags faststart")).read_bytes())
    at = data.index(b"mdat") - 4
    data[at : at + 4] = bytes(4)
    out.write_bytes(data)


PLAIN = f"{X264}:keyint=20:bframes=0"
CLOSED = f"{X264}:keyint=20:bframes=3"
OPEN = f"{CLOSED}:open-gop=1"
REFRESH = f"{X264}:keyint=15:intra-refresh=1:ref=1:bframes=0"
HEVC_OPEN = f"{X265}:keyint=20:bframes=3:open-gop=1"
OTHER_LOOK = "-vf negate"
HEVC_OTHER = f"{OTHER_LOOK} {HEVC_OPEN}:ctu=16:sao=1:signhide=1"
SCENE_CUTS = "-vf negate=enable='between(n,23,40)+gt(n,57)'"
AAC = "-c:a aac -b:a 64k"

closed, open_gop, refresh, hevc_open = map(encoded, (CLOSED, OPEN, REFRESH, HEVC_OPEN))
closed_aac = encoded(CLOSED, audio=AAC)
open_cavlc = encoded(f"{OPEN}:cabac=0:crf=33 {OTHER_LOOK}")

LAYOUTS = {
    "co64.mp4": edited(closed_aac, boxes.use_co64),
    "stz2_16.mp4": edited(open_gop, lambda movie: boxes.use_stz2(movie, 16)),
    "stz2_8.mp4": edited(
        encoded(f"{CLOSED}:crf=38 -bsf:v filter_units=remove_types=6", size="32x32"),
        lambda movie: boxes.use_stz2(movie, 8),
    ),
    "mdat_64_bit.mp4": edited(closed_aac, boxes.use_co64, save=boxes.with_64_bit_mdat),
    "mdat_to_the_end.mp4": with_mdat_to_the_end,
    "trailing_bytes.mp4": edited(closed, save=lambda movie: bytes(movie) + bytes(5)),
    "last_delta_zero.mp4": edited(encoded(f"{PLAIN} -use_editlist 0"), zero_the_last_delta),
    "two_descriptions.mp4": two_descriptions(closed, open_cavlc),
    "two_descriptions_two_sizes.mp4": two_descriptions(closed, encoded(OPEN, size="96x64")),
    "two_descriptions_hevc.mp4": two_descriptions(hevc_open, encoded(HEVC_OTHER)),
    "two_video_tracks.mp4": encoded(f"-map 0:v -map 0:v -filter:v:1 negate {OPEN}"),
    "rotated_open_gop.mov": copied(hevc_open, after="-metadata:s:v rotate=270"),
    "coarse_timescale.mp4": encoded(f"{OPEN} -video_track_timescale 600", fps="24000/1001"),
}

STREAMS = {
    "h264_444.mp4": encoded(f"{CLOSED} -pix_fmt yuv444p"),
    "h264_444_open.mp4": encoded(f"{OPEN} -pix_fmt yuv444p"),
    "h264_lossless.mp4": encoded(f"{PLAIN}:qp=0"),
    "h264_422_10bit.mp4": encoded(f"{OPEN} -pix_fmt yuv422p10le"),
    "h264_interlaced.mp4": encoded(f"{OPEN}:interlaced=1"),
    "h264_slices.mp4": encoded(f"{OPEN}:slices=3:aud=1:repeat-headers=1"),
    "h264_deep_reorder.mp4": encoded(f"{X264}:keyint=24:bframes=16:open-gop=1:ref=6"),
    "h264_open_vfr.mp4": encoded(f"{OPEN} -vf select='gt(mod(n*n,11),2)' -fps_mode vfr"),
    "h264_open_scene_cuts.mp4": encoded(f"{OPEN}:scenecut=80:min-keyint=10 {SCENE_CUTS}"),
    "h264_open_negative_ctts.mp4": encoded(f"{OPEN} -movflags negative_cts_offsets"),
    "refresh_b_frames.mp4": encoded(f"{REFRESH}:bframes=2:b-pyramid=none"),
    "refresh_scene_cuts.mp4": encoded(f"{REFRESH}:scenecut=80:min-keyint=2 {SCENE_CUTS}"),
    # Each refresh starts where frame_num is 0, and a decoder that starts there drops that slice.
    "refresh_where_frame_num_wraps.mp4": encoded(f"{REFRESH}:keyint=16"),
    "hevc_short_open.mp4": encoded(f"{X265}:keyint=5:bframes=3:open-gop=1", frames=33),
    "hevc_temporal_layers.mp4": encoded(f"{HEVC_OPEN}:temporal-layers=1"),
    "vp9_altref.mp4": encoded("-c:v libvpx-vp9 -cpu-used 5 -g 20 -auto-alt-ref 1 -crf 40"),
    "mpeg2_open.mp4": encoded("-c:v mpeg2video -bf 2 -g 15 -q:v 5"),
}

JOINS = {
    "refresh_then_normal.mp4": joined(refresh, encoded(f"{PLAIN} {OTHER_LOOK}")),
    "normal_then_refresh.mp4": joined(encoded(f"{PLAIN} {OTHER_LOOK}"), refresh),
    "open_then_other_open.mp4": joined(open_gop, open_cavlc),
    "open_and_back.mp4": joined(open_gop, open_cavlc, encoded(f"{OPEN} -vf hflip")),
    "two_sizes.mp4": joined(closed, encoded(OPEN, size="96x64")),
    "hevc_open_then_other_open.mp4": joined(hevc_open, encoded(f"{HEVC_OTHER}:repeat-headers=1")),
    "h264_parameters_sent_once.mp4": sets_sent_once(open_gop, open_cavlc),
    "hevc_parameters_sent_once.mp4": sets_sent_once(hevc_open, encoded(HEVC_OTHER)),
    "hevc_joined_to_annex_b.mp4": joined(
        hevc_open, copied(encoded(HEVC_OTHER), after="-bsf:v hevc_mp4toannexb")
    ),
}

EDITS = {
    "hevc_cut_at_cra.mp4": copied(hevc_open, "-ss 0.667"),
    "hevc_cut_mid_gop.mp4": copied(hevc_open, "-ss 0.9", "-t 1"),
    "hevc_cut_in_leading_pictures.mp4": copied(hevc_open, "-ss 1.29"),
    "h264_open_cut_both_ends.mp4": copied(open_gop, "-ss 0.8", "-t 1"),
    "h264_444_cut.mp4": copied(STREAMS["h264_444.mp4"], "-ss 0.8"),
    "edit_starts_inside_a_frame.mp4": with_edits(closed, (2000, DELAY + 7 * FRAME + 200)),
    "edit_ends_early.mp4": with_edits(closed_aac, (1510, DELAY)),
    "edit_ends_in_leading_pictures.mp4": with_edits(open_gop, (1290, DELAY)),
    "edit_skips_gops.mp4": with_edits(open_gop, (700, DELAY + 45 * FRAME)),
    "edit_outlasts_the_track.mp4": with_edits(closed, (9000, DELAY)),
    "empty_edit_then_cut.mp4": with_edits(closed, (333, -1), (1500, DELAY + 9 * FRAME), version=1),
}

CONTAINERS = {
    "hevc_open.mkv": copied(hevc_open),
    "hevc_open.ts": copied(hevc_open),
    "h264_open.ts": copied(open_gop),
    "h264_open_fragmented.mp4": copied(open_gop, after="-movflags frag_keyframe+delay_moov"),
    "h264_first_fragment_in_moov.mp4": copied(closed, after="-movflags frag_keyframe"),
    "h264_no_b_frames.avi": encoded(PLAIN),
    "av1.webm": encoded("-c:v libsvtav1 -preset 12 -g 16"),
}

SOUNDS = {
    "pcm.mov": encoded(CLOSED, audio="-c:a pcm_s16le"),
    "pcm_24_bit_stereo.mov": encoded(OPEN, audio="-c:a pcm_s24be -ac 2"),
    "mp3.mp4": encoded(OPEN, audio="-c:a libmp3lame -b:a 128k -ar 44100"),
    "opus_ntsc.mp4": encoded(HEVC_OPEN, audio="-c:a libopus -b:a 64k", fps="30000/1001"),
    "opus.webm": encoded("-c:v libvpx-vp9 -cpu-used 8 -g 20", audio="-c:a libopus -b:a 64k"),
    "alac.mov": encoded(CLOSED, audio="-c:a alac"),
    "ac3.mp4": encoded(CLOSED, audio="-c:a ac3"),
    "audio_starts_late.mp4": encoded(CLOSED, audio=f"-af asetpts=PTS+0.25/TB {AAC}"),
    "audio_ends_early.mp4": encoded(CLOSED, audio=f"-af atrim=end=2.2 {AAC}"),
    "nanosecond_timescale.mp4": encoded(
        f"{CLOSED} -video_track_timescale 1000000000", audio=f"{AAC} -ar 44100", frames=60
    ),
}

EXACT = LAYOUTS | STREAMS | JOINS | EDITS | CONTAINERS | SOUNDS

# Players disagree about these, or no MP4 can show a part of them. Any answer must be right.
ODD_STARTS_AND_TIMES = {
    "repeated_pts.mp4": edited(encoded(PLAIN), repeat_a_pts),
    "refresh_cut.mp4": copied(refresh, "-ss 1.1"),
    "refresh_cut_at_its_start.mp4": copied(refresh, "-ss 0.5"),
    "refresh_cut_where_frame_num_wraps.mp4": copied(encoded(f"{REFRESH}:keyint=16"), "-ss 0.55"),
    "starts_without_a_keyframe.mp4": copied(encoded(PLAIN), after="-ss 0.3 -copyinkf"),
}

# Only reading every keyframe would show which parameter sets hold in their later GOPs.
HIDDEN_SETS = {
    "sets_once_then_idrs.mp4": sets_sent_once(closed, encoded(f"{CLOSED}:crf=33 {OTHER_LOOK}")),
    "hevc_sets_once_at_a_period.mp4": sets_sent_once(
        encoded(HEVC_OPEN, frames=256), encoded(HEVC_OTHER)
    ),
    "sets_once_at_a_period.mp4": sets_sent_once(
        encoded(OPEN, frames=64), encoded(f"{OPEN}:crf=33 {OTHER_LOOK}")
    ),
}


def kind(name):
    """The path of that video, which is made on first use."""
    make = (EXACT | ODD_STARTS_AND_TIMES | HIDDEN_SETS)[name]
    here = Path(__file__)
    recipe = "".join(here.with_stem(stem).read_text() for stem in ("kinds", "boxes", "media"))
    return made_once(f"kind-{name}", recipe, lambda folder: make(folder / name)) / name
