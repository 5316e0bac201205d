"""MP4s whose tables misstate their packets are exact, and finding that out costs others little."""

import errno
import struct
from pathlib import Path

import pytest

from harness import boxes, kinds, pictures
from harness.boxes import TABLES, Box
from harness.corpus import made_once
from harness.exact import assert_exact, assert_gops_and_clips_exact, gop_cuts
from harness.kinds import CLOSED, FRAME, HEVC_OPEN, PLAIN, edited
from harness.media import X265, encode, ffmpeg, framemd5, pyav_frames

KEYFRAMES = [0, 12, 24]
OLD = "-g 12 -q:v 5 -sc_threshold 1000000000"
VP9 = "-c:v libvpx-vp9 -cpu-used 8 -threads 1 -g 12 -b:v 150k"
CODECS = {
    "h263.3gp": f"-c:v h263 {OLD}",
    "sorenson.mov": f"-c:v flv {OLD}",
    "mpeg1.mp4": f"-c:v mpeg1video {OLD} -bf 2",
    "mpeg2.mp4": f"-c:v mpeg2video {OLD}",
    "mpeg4.mp4": f"-c:v mpeg4 {OLD}",
    "vp9.mp4": VP9,
    "av1.mp4": "-c:v libsvtav1 -preset 12 -g 12",
    "h264.mp4": f"{PLAIN}:keyint=12",
    "h264_b.mp4": f"{CLOSED}:keyint=12",
    "hevc.mp4": f"{X265}:keyint=12:bframes=0",
}


def short(options):
    return kinds.encoded(options, frames=34)


def made(name, make):
    recipe = Path(__file__).read_text() + Path(kinds.__file__).read_text()
    return made_once(f"false-{name}", recipe, lambda folder: make(folder / name)) / name


def ordinary(name):
    return made(name, short(CODECS[name]))


def changed(source, out, change):
    movie = Box.load(source)
    change(movie)
    out.write_bytes(bytes(movie))
    return out


def without(kind):
    def change(movie):
        movie[TABLES].children = [box for box in movie[TABLES].children if box.kind != kind]

    return change


def remarked(choose):
    """`choose` takes the marked samples, which count from 0, and gives those to mark."""

    def change(movie):
        table = movie[TABLES]["stss"]
        marks = choose([number - 1 for (number,) in table.rows("I")])
        table.set_rows("I", [(mark + 1,) for mark in sorted(marks)])

    return change


def with_samples(edit):
    """`edit` takes the list of samples and gives as many others. They must be in one chunk."""

    def change(movie):
        data, samples = movie["mdat"].body, []
        for size in boxes.sample_sizes(movie[TABLES]):
            samples.append(data[:size])
            data = data[size:]
        samples = edit(samples)
        movie["mdat"].body = b"".join(samples)
        sizes = struct.pack(f">8xI{len(samples)}I", len(samples), *map(len, samples))
        movie[TABLES]["stsz"].body = sizes

    return change


def starts_of_gops(video):
    return [span.start for span in gop_cuts(video).values()]


def assert_frames_exact(source, video):
    expected = pictures.rgb(source, 128, 96)
    assert video.json("meta.json")["frames"] == len(expected)
    for frame in range(len(expected) - 1, -1, -3):
        pictures.assert_same(pictures.load(video / f"frames/{frame}.npy"), expected[frame], frame)


MARKS = {
    "all": without("stss"),
    "extra": remarked(lambda marks: [*marks, 7, 31]),
    "not_the_first": remarked(lambda marks: marks[1:]),
    "none": remarked(lambda marks: []),
}


@pytest.mark.parametrize("name", CODECS)
def test_gops_start_at_true_keyframes_whatever_is_marked(mount, server, tmp_path, name):
    source = ordinary(name)
    for marks in "all", "extra", "not_the_first":
        false = changed(source, tmp_path / f"{marks}-{name}", MARKS[marks])
        local, remote = mount(false), mount(server.url(false))
        assert starts_of_gops(local) == starts_of_gops(remote) == KEYFRAMES, marks
        assert framemd5(*gop_cuts(remote)) == framemd5(source), marks


def test_an_empty_table_of_marks_gives_every_gop(mount, server, tmp_path):
    source = changed(ordinary("h264.mp4"), tmp_path / "a.mp4", MARKS["none"])
    for video in mount(source), mount(server.url(source)):
        assert starts_of_gops(video) == KEYFRAMES
        assert_gops_and_clips_exact(source, video)


@pytest.mark.parametrize("name", ["mpeg4.mp4", "vp9.mp4", "h264.mp4"])
def test_where_no_scan_may_mend_false_marks_only_their_cuts_fail(mount, server, tmp_path, name):
    source = changed(ordinary(name), tmp_path / name, MARKS["extra"])
    video = mount(server.url(source), scan_limit=1)
    assert_frames_exact(ordinary(name), video)
    assert_exact(ordinary(name), {video / "clips/13-20.mp4": range(13, 20)})
    with pytest.raises(OSError) as failure:
        (video / "clips/8-11.mp4").read_bytes()
    assert failure.value.errno == errno.EIO
    assert "marked as a keyframe" in video.log


def test_where_no_scan_may_find_the_start_the_video_is_refused(mount, server, tmp_path):
    source = changed(ordinary("h264.mp4"), tmp_path / "a.mp4", MARKS["not_the_first"])
    why = mount(server.url(source), scan_limit=1).json("meta.json")["error"]
    assert "where decoding starts" in why and "scan_limit" in why


def test_check_keyframes_finds_a_false_mark_that_looks_true(mount, server, tmp_path):
    scene_cut = short(f"{CODECS['h264.mp4']}:qp=30 -vf noise=alls=99:enable='gte(n,17)'")
    source = tmp_path / "a.mp4"
    edited(scene_cut, remarked(lambda marks: [*marks, 17]))(source)
    assert starts_of_gops(mount(source)) == KEYFRAMES
    assert starts_of_gops(mount(server.url(source), "--check-keyframes")) == KEYFRAMES


@pytest.mark.parametrize("name", ["vp9.mp4", "h264.mp4"])
def test_a_stored_index_overrules_false_marks_without_a_scan(gopfs, mount, server, tmp_path, name):
    source = changed(ordinary(name), tmp_path / name, MARKS["all"])
    video = mount(server.url(gopfs.pack(tmp_path / "a.video", source)), scan_limit=1) / "000000"
    assert starts_of_gops(video) == KEYFRAMES
    assert_gops_and_clips_exact(ordinary(name), video, clips=6)


@pytest.mark.parametrize("name", CODECS)
def test_an_ordinary_video_is_not_scanned(mount, server, tmp_path, name):
    source = tmp_path / name
    ffmpeg("-stream_loop 29 -i", ordinary(name), "-c copy", source)
    assert mount(server.url(source)).json("meta.json")["gops"] == 90
    assert server.stats()["requests"] <= 4, server.ranges()
    assert server.stats()["body_bytes"] < source.stat().st_size / 5


def wrapped_raw(options, suffix):
    def write(out):
        raw = short(options)(out.with_suffix(suffix))
        ffmpeg("-r 30 -i", raw, "-c copy", out)

    return write


def with_hidden_pictures(out):
    options = f"{VP9} -g 25 -auto-alt-ref 1 -lag-in-frames 16 -cpu-used 4 -passlogfile"
    source = out.with_suffix(".webm")
    for step in 1, 2:
        encode(source, f"{options} {out.with_suffix('')} -pass {step}", frames=34)
    ffmpeg("-i", source, "-c copy -bsf:v vp9_superframe_split -fflags -autobsf", out)
    assert len(boxes.sample_sizes(Box.load(out)[TABLES])) > 34


def tie_two_times(movie):
    """The second sample, a P-frame, gets the time of the B-frame that is shown before it."""
    shifts = movie[TABLES]["ctts"].each_value()
    shifts[1] -= FRAME
    movie[TABLES]["ctts"].set_each_value(shifts)


def share_lengths(samples):
    """As Samsung's cameras do: a layer's prefix and a start code stand before each slice."""

    def prefixed(sample):
        if not sample:
            return b""
        size = int.from_bytes(sample[:4])
        unit = sample[4 : 4 + size]
        if unit[0] & 31 in (1, 5):
            unit = bytes([unit[0] & 0x60 | 14, 0x80, 0x80, 0x0F, 0, 0, 0, 1]) + unit
        return len(unit).to_bytes(4) + unit + prefixed(sample[4 + size :])

    return [prefixed(sample) for sample in samples]


def starting_with_b_frames(closed):
    """MPEG-2 from its second GOP on. A decoder shows the first B-frames if it is called closed."""

    def write(out):
        raw = short(f"{CODECS['mpeg2.mp4']} -bf 2")(out.with_suffix(".m2v"))
        data = raw.read_bytes()
        data = bytearray(data[data.index(b"\0\0\1\xb3", 1) :])
        data[data.index(b"\0\0\1\xb8") + 7] |= 0x40 * closed
        raw.write_bytes(data)
        ffmpeg("-fflags genpts -i", raw, "-c copy -use_editlist 0", out)

    return write


# x264 uses B-frames only once the noise has ended.
LATE_B = f"{CLOSED}:keyint=12:b-adapt=1 -vf noise=alls=99:allf=t:enable='lt(n,16)'"
ODD_SAMPLES = {
    "raw_h264.mp4": wrapped_raw(CODECS["h264_b.mp4"], ".h264"),
    "raw_h264_late_b_frames.mp4": wrapped_raw(LATE_B, ".h264"),
    "raw_hevc.mp4": wrapped_raw(f"{HEVC_OPEN}:keyint=12", ".hevc"),
    "xvid.mp4": short("-c:v libxvid -bf 2 -g 12 -q:v 5"),
    "hidden_vp9.mp4": with_hidden_pictures,
    "tied_times.mp4": edited(short(CODECS["h264_b.mp4"]), tie_two_times),
    "empty_last_sample.mp4": edited(short(PLAIN), with_samples(lambda old: [*old[:-1], b""])),
    "empty_sample.mp4": edited(short(PLAIN), with_samples(lambda old: [*old[:19], b"", *old[20:]])),
    "shared_lengths.mp4": edited(short(CLOSED), with_samples(share_lengths)),
    "mpeg2_led_by_b_frames.mp4": starting_with_b_frames(closed=False),
    "mpeg2_closed_and_led_by_b_frames.mp4": starting_with_b_frames(closed=True),
    "mpeg1_open_gops.mp4": short(CODECS["mpeg1.mp4"]),
    "mpeg1_open_gops.mov": short(CODECS["mpeg1.mp4"]),
}


@pytest.mark.parametrize("name", ODD_SAMPLES)
def test_samples_that_are_no_frames_in_order_are_exact(mount, serve, name):
    source = made(name, ODD_SAMPLES[name])
    assert_frames_exact(source, mount(source))
    assert_gops_and_clips_exact(source, mount(serve(source.parent).url(name)), clips=3)


@pytest.mark.parametrize(("codec", "name"), [("h264", "h264_b.mp4"), ("hevc", "hevc.mp4")])
def test_a_crop_at_the_left_and_top_is_a_crop(mount, tmp_path, codec, name):
    source = tmp_path / "a.mp4"
    crop = f"-bsf:v {codec}_metadata=crop_left=8:crop_top=4"
    ffmpeg("-i", ordinary(name), "-c copy", crop, source)
    video = mount(source)
    assert [video.json("meta.json")[side] for side in ("width", "height")] == [120, 92]
    whole = [frame.to_ndarray()[:96] for frame in pyav_frames(ordinary(name))]
    for frame in 0, 17:
        luma = pictures.load(video / f"frames/{frame}.luma.npy")
        assert (luma == whole[frame][4:, 8:]).all()
    assert_gops_and_clips_exact(source, video, clips=2)


def test_a_size_that_changes_at_a_keyframe_is_scaled_to_the_first(mount, tmp_path):
    source = tmp_path / "a.mp4"
    kinds.joined(short(VP9), kinds.encoded(VP9, frames=14, size="96x64"))(source)
    assert_frames_exact(source, mount(source))
    assert_gops_and_clips_exact(source, mount(source), clips=2)


@pytest.mark.parametrize("name", kinds.HIDDEN_SETS)
def test_parameter_sets_that_were_sent_once_are_found(gopfs, mount, serve, tmp_path, name):
    source = kinds.kind(name)
    pack = gopfs.pack(tmp_path / "a.video", source)
    for video in (
        mount(source),
        mount(serve(source.parent).url(name), "--check-keyframes"),
        mount(serve(tmp_path).url(pack)) / "000000",
    ):
        assert_exact(source, dict(list(gop_cuts(video).items())[:-3:-1]))
