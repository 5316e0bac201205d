"""Videos that are not plain MP4 are sliced after a scan, which must not show."""

import numpy as np
import pytest

from harness.exact import Sound, assert_exact, assert_gops_and_clips_exact, assert_in_sync, gop_cuts
from harness.media import X264, X265, encode, ffmpeg, ffprobe, framemd5, gop_files
from harness.pictures import assert_same, load, rgb

B_FRAMES = f"{X264}:keyint=20:bframes=3"
VP9 = "-c:v libvpx-vp9 -cpu-used 8 -g 20"
PCM = "-c:a pcm_s16le"
SHORT = {"frames": 50}

# File name: the options for its video and for its audio.
ENCODED = {
    "h264_aac.flv": (B_FRAMES, "-c:a aac"),
    "h264_aac.ts": (B_FRAMES, "-c:a aac -ar 44100"),
    "h264_flac.mkv": (B_FRAMES, "-c:a flac"),
    "h264_pcm.mkv": (B_FRAMES, PCM),
    "h264_vfr.mkv": (f"{B_FRAMES} -vf select='gt(mod(n*n,11),2)' -fps_mode vfr", None),
    "mjpeg_pcm.avi": ("-c:v mjpeg", PCM),
    "mpeg2_ac3.ts": ("-c:v mpeg2video -bf 2 -g 15", "-c:a ac3"),
    "mpeg2.mpg": ("-c:v mpeg2video -bf 2 -g 15", None),
    "mpeg4_b_frames.avi": ("-c:v mpeg4 -bf 2 -g 18", None),
    "prores.mkv": ("-c:v prores_ks", None),
    "vp9.ivf": (VP9, None),
}


def video_stream(path, entries):
    return ffprobe(path, "-select_streams V:0 -show_entries", entries)


@pytest.mark.parametrize("name", ENCODED)
def test_gops_clips_and_sound_are_exact(mount, tmp_path, name):
    options, audio = ENCODED[name]
    source = encode(tmp_path / name, options, audio=audio, **SHORT)
    video = mount(source)
    assert_gops_and_clips_exact(source, video, clips=3)
    if audio:
        assert_in_sync(Sound(source), video / "clips/23-41.mp4", range(23, 41))


@pytest.mark.parametrize("name", ["fragmented.mp4", "h264.mkv", "h264.ts", "vp9.webm"])
def test_the_json_files_speak_of_the_original(mount, corpus, name):
    source = corpus / name
    video = mount(source)
    probed = video_stream(source, "stream=time_base:packet=pts,pos,flags")
    keyframes = [packet for packet in probed["packets"] if "K" in packet["flags"]]
    frames = video.json("frames.json")["frames"]
    assert video.json("meta.json")["time_base"] == probed["streams"][0]["time_base"]
    assert [frame["pts"] for frame in frames] == sorted(p["pts"] for p in probed["packets"])
    assert frames[-1]["duration"] == pytest.approx(frames[-2]["duration"], abs=1)
    assert [(gop["pts"], gop["offset"]) for gop in video.json_lines("gops.jsonl")] == [
        (packet["pts"], int(packet["pos"])) for packet in keyframes
    ]
    assert (video / f"video{source.suffix}").read_bytes() == source.read_bytes()


def test_reordering_that_starts_late_keeps_every_pts(mount, tmp_path):
    encode(tmp_path / "a.ts", f"{X264}:keyint=50:bframes=0", frames=100)
    encode(tmp_path / "b.ts", f"{B_FRAMES} -vf negate -output_ts_offset 3.5", **SHORT)
    source = tmp_path / "joined.ts"
    source.write_bytes((tmp_path / "a.ts").read_bytes() + (tmp_path / "b.ts").read_bytes())
    video = mount(source)
    packets = video_stream(source, "packet=pts")["packets"]
    frames = video.json("frames.json")["frames"]
    assert [frame["pts"] for frame in frames] == sorted(packet["pts"] for packet in packets)
    assert framemd5(*gop_files(video)) == framemd5(tmp_path / "a.ts", tmp_path / "b.ts")


@pytest.mark.parametrize("offset", [0, 5000])
def test_a_jump_of_the_clock_is_bridged(mount, tmp_path, offset):
    first = encode(tmp_path / "a.ts", B_FRAMES, audio="-c:a aac", **SHORT)
    options = f"{B_FRAMES} -vf negate -output_ts_offset {offset}"
    second = encode(tmp_path / "b.ts", options, audio="-c:a aac", **SHORT)
    source = tmp_path / "joined.ts"
    source.write_bytes(first.read_bytes() + second.read_bytes())
    video = mount(source)
    assert framemd5(*gop_files(video)) == framemd5(first, second)
    assert video.json("meta.json")["duration"] == pytest.approx(100 / 30, abs=0.001)
    assert_in_sync(Sound(second), video / "clips/73-91.mp4", range(23, 41))


def test_a_recording_starts_at_its_first_keyframe(mount, corpus, tmp_path):
    source = tmp_path / "late.ts"
    source.write_bytes((corpus / "h264.ts").read_bytes()[188 * 60 :])
    assert framemd5(*gop_files(mount(source))) == framemd5(corpus / "h264.ts")[20:]


@pytest.mark.parametrize(
    "options",
    [f"{B_FRAMES}:open-gop=1", f"{X265}:keyint=20:bframes=4", "-c:v mpeg2video -bf 2 -g 18"],
    ids=["h264", "hevc", "mpeg2"],
)
def test_a_recording_that_starts_in_an_open_gop_drops_its_leading_frames(mount, tmp_path, options):
    whole = encode(tmp_path / "whole.ts", options, **SHORT)
    source = tmp_path / "late.ts"
    source.write_bytes(whole.read_bytes()[188 * 30 :])
    video = mount(source)
    packets = video_stream(source, "packet=pts,flags")["packets"]
    start = next(packet["pts"] for packet in packets if "K" in packet["flags"])
    shown = sum(packet["pts"] >= start for packet in packets)
    assert framemd5(*gop_files(video)) == framemd5(whole)[-shown:]
    assert_same(load(video / "clips/0-.npy"), rgb(whole, 128, 96)[-shown:])


def test_a_clock_that_wraps_around_goes_on(mount, tmp_path):
    source = encode(tmp_path / "wraps.ts", f"{B_FRAMES} -output_ts_offset 95441.5", **SHORT)
    video = mount(source)
    assert_exact(source, gop_cuts(video))
    assert {frame["duration"] for frame in video.json("frames.json")["frames"]} == {3000}


def test_rotation_and_the_containers_colour_tags_are_kept(mount, corpus, tmp_path):
    rotated, tagged = tmp_path / "rotated.mp4", tmp_path / "tagged.mkv"
    ffmpeg("-i", corpus / "rotated.mp4", "-c copy -movflags frag_keyframe+empty_moov", rotated)
    ffmpeg("-i", corpus / "h264_nob.mp4", "-c copy -colorspace bt709 -color_range pc", tagged)
    assert_same(load(mount(rotated) / "frames/30.npy"), rgb(rotated, 96, 128)[30])
    video = mount(tagged)
    assert_same(load(video / "frames/30.npy"), rgb(tagged, 128, 96)[30])
    [stream] = video_stream(video / "gops/1.mp4", "stream=color_space,color_range")["streams"]
    assert stream == {"color_space": "bt709", "color_range": "pc"}


def test_vorbis_stays_within_a_packet(mount, tmp_path):
    """FFmpeg cuts Vorbis in MP4 only between packets, whatever the edit list says."""
    source = encode(tmp_path / "a.webm", VP9, audio="-c:a libvorbis -q:a 6", **SHORT)
    whole, part = Sound(source), Sound(mount(source) / "clips/23-41.mp4")
    heard = part.samples[:4000]
    start = np.correlate(whole.samples, heard).argmax() / whole.rate + whole.start
    assert start - part.start == pytest.approx(whole.times[23], abs=whole.packet)
    assert part.end - part.start == pytest.approx(18 / 30, abs=2 * whole.packet)


def test_audio_that_mp4_cannot_hold_is_in_the_clips(mount, tmp_path):
    source = encode(tmp_path / "a.mkv", B_FRAMES, audio="-c:a wmav2", **SHORT)
    video = mount(source)
    assert_gops_and_clips_exact(source, video, clips=1)
    streams = ffprobe(video / "clips/5-25.mp4", "-show_entries stream=codec_type")["streams"]
    assert streams == [{"codec_type": "video"}, {"codec_type": "audio"}]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.webm", "-c:v libvpx -cpu-used 8 -g 8"),
        ("a.mkv", "-c:v ffv1"),
        ("a.ogv", "-c:v libtheora"),
        ("h264.avi", B_FRAMES),
        ("xvid.avi", "-c:v libxvid -bf 2"),
        ("twins.mkv", f"{X264}:bframes=0 -bsf:v setts=ts=trunc(TS/100)*100"),
    ],
)
def test_what_no_stream_copy_to_mp4_would_keep_is_exact(mount, tmp_path, name, options):
    source = encode(tmp_path / name, options, frames=20)
    video = mount(source)
    assert framemd5(*sorted((video / "gops").iterdir())) == framemd5(source)
    assert_same(load(video / "clips/0-.npy"), rgb(source, 128, 96))


def test_past_the_scan_limit_only_the_original_of_a_remote_video_is_served(mount, serve, corpus):
    source = corpus / "h264.mkv"
    size = source.stat().st_size
    url = serve(corpus).url(source.name)
    video = mount(url, scan_limit=size - 1)
    error = video.json("meta.json")["error"]
    assert "scan_limit" in error
    assert "--remux" in error
    assert (video / "video.mkv").read_bytes() == source.read_bytes()
    scanned = mount(url, scan_limit=size)
    assert scanned.json("meta.json")["frames"] == 90
    assert mount(url, scan_limit=1, cache_dir=scanned.cache_dir).json("meta.json")["frames"] == 90
    assert mount(source, scan_limit=1).json("meta.json")["frames"] == 90


def test_a_playlist_leads_to_no_other_file(gopfs, corpus, tmp_path):
    (tmp_path / "other.ts").write_bytes((corpus / "h264.ts").read_bytes())
    (tmp_path / "list.mkv").write_text("ffconcat version 1.0\nfile other.ts\n")
    done = gopfs("cat", tmp_path / "list.mkv", "gops/0.mp4", status=1, cwd=tmp_path)
    assert not done.stdout
    assert "list.mkv" in done.stderr


def test_a_remote_video_is_fetched_once(mount, serve, corpus):
    source = corpus / "h264.ts"
    url = serve(corpus).url(source.name)
    first = mount(url)
    assert framemd5(*gop_files(first)) == framemd5(source)
    assert first.stats()["bytes"] < 1.5 * source.stat().st_size
    second = mount(url, cache_dir=first.cache_dir)
    assert (second / "gops/3.mp4").read_bytes() == (first / "gops/3.mp4").read_bytes()
    assert second.stats()["bytes"] < source.stat().st_size / 2
