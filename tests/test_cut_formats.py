"""Cuts of videos, and clips of audio, that MP4 can't hold."""

import json
import struct
from fractions import Fraction

import av
import numpy as np
import pytest

from harness.exact import Sound, assert_in_sync, gop_cuts
from harness.media import X264, encode, ffmpeg, ffprobe, framemd5_each

FRAMES = 30
SPANS = range(FRAMES), range(5, 17), range(13, 14), range(12, 24), range(29, 30)
VP8 = "-c:v libvpx -cpu-used 5 -g 12 -keyint_min 12"
VP9 = "-c:v libvpx-vp9 -cpu-used 5 -g 12 -keyint_min 12"
OLD = "-g 12 -q:v 5 -sc_threshold 1000000000"
ALPHA = "-vf format=yuva420p,geq=lum='lum(X,Y)':a='X+N' -auto-alt-ref 0"
PALETTE = "-vf split[a][b];[a]palettegen=reserve_transparent=0[p];[b][p]paletteuse"

# A file's name: its options, and the extension of its cuts.
KINDS = {
    "vp8.webm": (VP8, "mkv"),
    "ffv1_intra.mkv": ("-c:v ffv1 -level 3 -g 1 -pix_fmt yuv444p10le", "mkv"),
    "huffyuv.avi": ("-c:v huffyuv", "mkv"),
    "utvideo.avi": ("-c:v utvideo -pix_fmt gbrp", "mkv"),
    "bgr.avi": ("-c:v rawvideo -pix_fmt bgr24", "mkv"),
    "yuy2.avi": ("-c:v rawvideo -pix_fmt yuyv422", "mkv"),
    "bottom_up.avi": ("-c:v rawvideo -pix_fmt bgr24 -flipped_raw_rgb 1", "mkv"),
    "raw.y4m": ("-pix_fmt yuv422p", "mkv"),
    "ffv1.mkv": ("-c:v ffv1 -g 12", "mov"),
    "theora.ogv": ("-vf noise=alls=40:allf=t -c:v libtheora -g 12 -q:v 5", "mov"),
    "wmv2.wmv": (f"-c:v wmv2 {OLD}", "mov"),
    "msmpeg4v2.avi": (f"-c:v msmpeg4v2 {OLD}", "mov"),
    "sorenson.flv": (f"-c:v flv {OLD}", "mov"),
    "animation.gif": ("", "mov"),
    "palette.avi": (f"{PALETTE} -c:v rawvideo -flipped_raw_rgb 1", "mov"),
}


def small(path, options, **settings):
    return encode(path, options, **{"frames": FRAMES, "fps": 25, "size": "66x48", **settings})


def clips_of(video, extension, spans=SPANS):
    return {video / "clips" / f"{span.start}-{span.stop}.{extension}": span for span in spans}


def pixels(path):
    """As a current FFmpeg shows them. Its GIF decoder also gives those before the edit."""
    with av.open(str(path)) as container:
        is_gif = container.streams.video[0].codec.name == "gif"
        frames = [frame for frame in container.decode(video=0) if not is_gif or frame.pts >= 0]
    return [frame.to_ndarray(format="rgb24").tobytes() for frame in frames]


def assert_exact(source, cuts):
    whole, *parts = framemd5_each([source, *cuts])
    current = pixels(source)
    for (path, span), part in zip(cuts.items(), parts, strict=True):
        assert len(part) == len(span), path.name
        assert part == whole[span.start : span.stop], path.name
        assert pixels(path) == current[span.start : span.stop], path.name


@pytest.mark.parametrize("name", KINDS)
def test_gops_and_clips_are_exact_under_the_extension_of_meta_json(mount, tmp_path, name):
    options, extension = KINDS[name]
    source = small(tmp_path / name, options)
    video = mount(source)
    gops = gop_cuts(video)
    assert video.json("meta.json")["extension"] == extension
    assert {path.suffix for path in gops} == {f".{extension}"}
    assert [frame for span in gops.values() for frame in span] == list(range(FRAMES))
    assert_exact(source, gops | clips_of(video, extension))
    assert not (video / "gops/0.mp4").exists()


def test_vp8_with_hidden_frames(mount, tmp_path):
    options = f"{VP8} -g 25 -cpu-used 2 -auto-alt-ref 1 -lag-in-frames 16 -passlogfile {tmp_path}/l"
    small(tmp_path / "first.webm", f"{options} -pass 1", frames=50, size="160x96")
    source = small(tmp_path / "a.webm", f"{options} -pass 2", frames=50, size="160x96")
    assert len(ffprobe(source, "-show_packets")["packets"]) > 50
    video = mount(source)
    spans = [range(first, first + 4) for first in range(0, 46, 3)]
    assert_exact(source, gop_cuts(video) | clips_of(video, "mkv", spans))


def test_matroska_serves_whole_gops_and_names_what_serves_the_rest(gopfs, mount, tmp_path):
    source = small(tmp_path / "a.wmv", f"-c:v wmv2 {OLD}")
    video = mount(source)
    cuts = {video / "gops/1.mkv": range(12, 24)} | clips_of(video, "mkv", [range(12, 27)])
    assert_exact(source, cuts)
    refusal = gopfs("cat", source, "clips/5-17.mkv", status=1).stderr
    assert "Matroska can't hide" in refusal
    assert ".mov" in refusal


def test_an_ordinary_video_has_only_mp4(mount, corpus):
    video = mount(corpus / "h264.mkv")
    assert video.json("meta.json")["extension"] == "mp4"
    assert not (video / "gops/0.mkv").exists()
    assert not (video / "clips/0-5.mov").exists()


def with_alpha(path, decoder):
    raw = ffmpeg(
        f"-c:v {decoder} -i", path, "-fps_mode passthrough -f rawvideo -pix_fmt yuva420p -"
    )
    return np.frombuffer(raw, np.uint8).reshape(-1, 66 * 48 * 5 // 2)


@pytest.mark.parametrize(("options", "decoder"), [(VP8, "libvpx"), (VP9, "libvpx-vp9")])
def test_cuts_keep_the_alpha_plane(mount, tmp_path, options, decoder):
    source = small(tmp_path / "a.webm", f"{ALPHA} {options}")
    whole = with_alpha(source, decoder)
    assert whole[:, -66 * 48 :].min() < 16
    video = mount(source)
    spans = SPANS if decoder == "libvpx" else [range(12, 27)]
    cuts = gop_cuts(video) | clips_of(video, "mkv", spans)
    for path, span in cuts.items():
        assert np.array_equal(with_alpha(path, decoder), whole[span.start : span.stop]), path.name
    assert_exact(source, cuts)


def test_vp9_with_alpha_keeps_its_mp4_names(gopfs, mount, tmp_path):
    source = small(tmp_path / "a.webm", f"{ALPHA} {VP9}")
    video = mount(source)
    assert_exact(source, {video / "gops/1.mp4": range(12, 24)} | clips_of(video, "mp4"))
    assert "lacks the alpha plane" in gopfs("cat", source, "clips/5-17.mkv", status=1).stderr


def test_a_palette_that_changes_is_refused_only_across_the_change(gopfs, mount, tmp_path):
    graph = "-vf split[a][b];[a]palettegen=stats_mode=single[p];[b][p]paletteuse=new=1"
    source = small(tmp_path / "a.avi", f"{graph} -c:v rawvideo", frames=6)
    video = mount(source)
    assert_exact(source, gop_cuts(video))
    assert "palette changes" in gopfs("cat", source, "clips/0-6.mov", status=1).stderr


def test_a_video_that_no_container_holds_has_all_but_cuts(gopfs, mount, tmp_path):
    source = small(tmp_path / "b.apng", "")
    video = mount(source)
    meta = video.json("meta.json")
    assert (meta["frames"], meta["extension"]) == (FRAMES, None)
    assert "holds its codec, apng" in meta["cut_error"]
    assert list((video / "gops").iterdir()) == []
    assert np.load(video / "frames/7.npy").tobytes() == pixels(source)[7]
    assert "holds its codec" in gopfs("cat", source, "clips/0-5.mkv", status=1).stderr
    assert json.loads(gopfs("inspect", "--json", source).stdout)["frames"] == FRAMES
    gopfs("verify", "--decode", gopfs.pack(tmp_path / "a.video", source))


H264 = f"{X264}:keyint=12:bframes=2"
# A file's name: its options for video and for audio, and the codec that its clips have.
SOUNDS = {
    "pcm.mxf": (f"-c:v mpeg2video {OLD} -bf 2", "-c:a pcm_s24le -ar 48000", "pcm_s24le"),
    "lpcm.m2ts": (
        f"{H264} -mpegts_m2ts_mode 1",
        "-c:a pcm_bluray -sample_fmt s16 -ar 48000 -ac 2",
        "pcm_s16le",
    ),
    "latm.ts": (H264, "-c:a aac -mpegts_flags latm", "pcm_s16le"),
    "adpcm.avi": ("-c:v mjpeg", "-c:a adpcm_ima_wav", "pcm_s16le"),
    "vorbis.webm": (VP8, "-c:a libvorbis", "pcm_s16le"),
    "opus.webm": (VP8, "-c:a libopus", "pcm_s16le"),
    "float.mkv": ("-c:v ffv1 -g 1", "-c:a pcm_f32le", "pcm_f32le"),
    "wma.wmv": (f"-c:v wmv2 {OLD}", "-c:a wmav2", "pcm_s16le"),
    "vorbis.mkv": (H264, "-c:a libvorbis", "pcm_s16le"),
    "aac.mkv": ("-c:v ffv1 -g 12", "-c:a aac", "pcm_s16le"),
}


@pytest.mark.parametrize("name", SOUNDS)
def test_clips_have_their_audio(mount, tmp_path, name):
    options, audio, codec = SOUNDS[name]
    source = small(tmp_path / name, options, audio=audio, size="64x48")
    video = mount(source)
    meta = video.json("meta.json")
    assert meta["audio"].get("clip_codec", meta["audio"]["codec"]) == codec
    whole = Sound(source)
    clips = clips_of(video, meta["extension"], [range(5, 17), range(12, 27)])
    assert_exact(source, clips)
    for clip, span in clips.items():
        assert ffprobe(clip, "-select_streams a -show_streams")["streams"][0]["codec_name"] == codec
        assert_in_sync(whole, clip, span)


def test_mp3_gets_the_packets_that_hold_its_reservoir(gopfs, tmp_path):
    source = small(tmp_path / "a.mp4", H264, audio="-c:a libmp3lame -b:a 32k -ar 48000")
    (clip := tmp_path / "clip.mp4").write_bytes(gopfs.cat(source, "clips/20-25.mp4"))
    whole, part = (
        np.frombuffer(ffmpeg("-i", path, "-f f32le -"), "<f4") for path in (source, clip)
    )
    step = 48000 // 25
    assert np.abs(part[: 5 * step] - whole[20 * step : 25 * step]).max() < 1e-4


@pytest.mark.parametrize("name", ["pcm.mxf", "float.mkv"])
def test_lossless_audio_keeps_every_sample(mount, tmp_path, name):
    options, audio, _ = SOUNDS[name]
    source = small(tmp_path / name, options, audio=f"{audio} -ar 48000", size="64x48")
    video = mount(source)
    clip = video / f"clips/5-17.{video.json('meta.json')['extension']}"
    whole, part = (ffmpeg("-i", path, "-f f64le -") for path in (source, clip))
    size = 48000 // 25 * struct.calcsize("d")
    assert part == whole[5 * size : 17 * size]


@pytest.mark.parametrize("fps", ["25", "30000/1001", "2000"])
def test_matroska_keeps_the_times_and_can_be_sought(mount, tmp_path, fps):
    source = small(tmp_path / "a.ivf", VP8, fps=fps)
    with av.open(str(mount(source) / "clips/5-30.mkv")) as clip:
        times = [frame.time for frame in clip.decode(video=0)]
        assert times == pytest.approx([float(n / Fraction(fps)) for n in range(25)], abs=1e-6)
        clip.seek(round(times[10] * av.time_base))
        assert next(clip.decode(video=0)).time == times[7]
