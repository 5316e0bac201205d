"""gopfs rewrite, judged by ffmpeg, and the mount's heat.jsonl that feeds it."""

import json
import math
import resource
import signal
import subprocess
import time
from fractions import Fraction

import numpy as np
import pytest

from harness.media import encode, ffmpeg, ffprobe, framemd5, gop_files, pyav_frames, pyav_hashes
from harness.packs import NULL, PLACEHOLDER, Pack, changed, read_pack
from harness.program import PROGRAM

pytest_plugins = ["harness.minio"]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.video"


@pytest.fixture
def rewrite(gopfs, out):
    """Rewrite and verify. Returns the report, and the first video as a file."""

    def run(source, *args):
        report = gopfs.json_lines("rewrite", "-o", out, source, "--json", *args)
        gopfs("verify", "--decode", out)
        video = out.with_name("result.mp4")
        video.write_bytes(read_pack(out).videos[0])
        return report, video

    return run


def times(path):
    stamps = [frame.pts * Fraction(frame.time_base) for frame in pyav_frames(path)]
    return [stamp - stamps[0] for stamp in stamps]


def psnr(source, result, pixels="yuv420p"):
    """Of the worst frame."""
    options = f"-map 0:V:0 -fps_mode passthrough -pix_fmt {pixels} -f rawvideo -"
    kind, peak = (np.uint16, 1023) if "10" in pixels else (np.uint8, 255)
    a, b = (np.frombuffer(ffmpeg("-i", path, options), kind) for path in (source, result))
    errors = ((a.astype(float) - b) ** 2).reshape(len(times(result)), -1).mean(axis=1)
    return 10 * math.log10(peak**2 / max(errors.max(), 1e-9))


def stream(path):
    return ffprobe(path, "-select_streams v:0 -show_streams")["streams"][0]


def sound(path):
    """Each audio packet's time and checksum."""
    options = "-select_streams a -show_data_hash crc32 -show_entries packet=pts,data_hash"
    return [(packet["pts"], packet["data_hash"]) for packet in ffprobe(path, options)["packets"]]


def keyframes(gopfs, pack):
    return [line["frame"] for line in gopfs.json_lines("keyframes", pack, "--video", 0)]


def test_short_gops_cut_the_bytes_of_a_random_frame(gopfs, rewrite, mount, out, tmp_path):
    options = "-c:v libx264 -preset veryfast -x264-params keyint=250:scenecut=0"
    source = encode(tmp_path / "long.mp4", options, frames=500, size="160x120")
    pack = gopfs.pack(tmp_path / "in.video", source)
    [report], result = rewrite(pack, "--gop", 10)
    assert keyframes(gopfs, out) == list(range(0, 500, 10))
    assert times(result) == times(source)
    assert psnr(source, result) > 40
    before, after = (
        np.mean([file.stat().st_size for file in gop_files(mount(each) / "000000")])
        for each in (pack, out)
    )
    assert before > 5 * after
    assert report == {
        "video": 0,
        "frames": 500,
        "encoded": [[0, 500]],
        "bytes_before": source.stat().st_size,
        "bytes_after": result.stat().st_size,
        "frame_bytes_before": pytest.approx(before, abs=1),
        "frame_bytes_after": pytest.approx(after, abs=1),
    }


@pytest.mark.parametrize(
    "alias, codec", [("x264", "h264"), ("H265", "hevc"), ("av1", "av1"), ("vp9", "vp9")]
)
def test_default_quality_holds_for_noise(gopfs, rewrite, out, tmp_path, alias, codec):
    source = encode(tmp_path / "in.mp4", "-vf noise=alls=12:allf=t -c:v libx264 -qp 5", frames=20)
    _, result = rewrite(source, "--codec", alias, "--gop", 8)
    assert stream(result)["codec_name"] == codec
    assert keyframes(gopfs, out) == [0, 8, 16]
    assert psnr(source, result) > 40


@pytest.mark.parametrize(
    "name",
    [
        "vfr.mp4",
        "rotated.mp4",
        "sar_colour.mp4",
        "hevc_10bit.mp4",
        "cut_h264_open.mp4",
        "h264.ts",
        "prores_pcm.mov",
    ],
)
def test_a_whole_video_keeps_times_and_tags(rewrite, corpus, name):
    source = corpus / name
    _, result = rewrite(source, "--codec", "h264")
    assert times(result) == times(source)
    before, after = stream(source), stream(result)
    for key in [
        "pix_fmt",
        "width",
        "height",
        "sample_aspect_ratio",
        "color_space",
        "color_transfer",
    ]:
        assert after.get(key) == before.get(key), key
    assert after.get("side_data_list") == before.get("side_data_list")
    assert psnr(source, result, before["pix_fmt"]) > 40


@pytest.mark.parametrize("part", [(), ("--frames", "25-26")])
@pytest.mark.parametrize("name", ["aac.mp4", "opus.mp4"])
def test_audio_is_copied(rewrite, corpus, name, part):
    _, result = rewrite(corpus / name, *part)
    assert sound(result) == sound(corpus / name)


def with_two_edits(source, out):
    """Frames 0 to 14 and 45 to 59 of a video whose moov comes last."""
    data = bytearray(source.read_bytes())
    at = data.rindex(b"elst") + 8
    start = int.from_bytes(data[at + 8 : at + 12], "big")
    fields = [2, 500, start, 0x10000, 500, start + 45 * 512, 0x10000]
    data[at : at + 16] = b"".join(field.to_bytes(4, "big") for field in fields)
    for box in (b"elst", b"edts", b"trak", b"moov"):
        size = data.rindex(box, 0, at) - 4
        grown = int.from_bytes(data[size : size + 4], "big") + 12
        data[size : size + 4] = grown.to_bytes(4, "big")
    out.write_bytes(data)
    return out


@pytest.mark.parametrize("name", ["h264_no_ctts.mp4", "mpeg4_xvid.mp4", "edits"])
def test_misstated_order_and_several_edits_keep_their_frames(
    gopfs, rewrite, corpus, tmp_path, name
):
    source = corpus / name
    if name == "edits":
        source = with_two_edits(corpus / "h264_bpyramid.mp4", tmp_path / "edits.mp4")
    [report], result = rewrite(source)
    assert report["frames"] == len(framemd5(source))
    packets = ffprobe(source, "-show_entries packet=pts,flags")["packets"]
    shown = sorted(packet["pts"] for packet in packets if "D" not in packet["flags"])
    tick = Fraction(stream(source)["time_base"])
    assert times(result) == [(pts - shown[0]) * tick for pts in shown]
    assert psnr(source, result) > 40


# The GOPs have 20 frames. An open GOP keeps its keyframe, to which the GOP before refers.
@pytest.mark.parametrize(
    "name, ranges, encoded",
    [
        ("h264_bpyramid.mp4", "0-1 39-41 85-", [[0, 60], [80, 90]]),
        ("h264_open.mp4", "30-40", [[21, 90]]),
        ("concat_params_open.mp4", "85-86", [[80, 90]]),
        ("hevc_open_hev1.mp4", "0-1", [[0, 20]]),
        ("hevc_open_hvc1.mp4", "30-40 65-66", [[21, 40], [61, 80]]),
        ("av1_altref.mp4", "20-21", [[20, 40]]),
        ("vp9.webm", "20-21", [[20, 40]]),
        ("cut_midgop.mp4", "0-1", [[0, 13]]),
        ("concat_params.mp4", "95-96", [[90, 110]]),
    ],
)
def test_frames_outside_the_covering_gops_keep_their_pictures(
    gopfs, rewrite, corpus, mount, server, out, name, ranges, encoded
):
    source = corpus / name
    [report], result = rewrite(source, "--gop", 5, *(f"--frames={r}" for r in ranges.split()))
    assert report["encoded"] == encoded
    assert times(result) == times(source)
    assert psnr(source, result) > 40
    assert {f for patch in encoded for f in range(*patch, 5)} <= set(keyframes(gopfs, out))
    kept = [f for f in range(report["frames"]) if not any(a <= f < b for a, b in encoded)]
    for hashes in (framemd5, pyav_hashes):
        before, after = hashes(source), hashes(result)
        assert len(after) == len(before)
        assert [after[f] for f in kept] == [before[f] for f in kept]

    remote, old = mount(server.url(out.name)) / "000000", mount(source)
    assert pyav_hashes(*gop_files(remote)) == after
    start, stop = encoded[0]
    end = min(stop + 12, len(after))
    for first in (max(start - 3, 0), stop - 1):
        assert pyav_hashes(remote / f"clips/{first}-{end}.mp4") == after[first:end]
    for frame in kept[::-4]:
        name = f"frames/{frame}.npy"
        assert (remote / name).read_bytes() == (old / name).read_bytes()


def test_open_h264_says_that_more_was_encoded(gopfs, corpus, out):
    done = gopfs("rewrite", "-o", out, corpus / "h264_open.mp4", "--frames", "45-46")
    assert "next IDR" in done.stderr
    assert "-90); size" in done.stdout


@pytest.mark.parametrize("codec", ["h264", "hevc", "av1", "vp9"])
def test_every_frame_can_be_a_keyframe(gopfs, rewrite, out, tmp_path, codec):
    rewrite(encode(tmp_path / "in.mp4", frames=3), "--codec", codec, "--gop", 1)
    assert keyframes(gopfs, out) == [0, 1, 2]


def test_rgb_is_never_patched_with_yuv(gopfs, out, tmp_path):
    source = encode(tmp_path / "in.mp4", "-c:v libx264rgb -g 3", frames=6)
    done = gopfs("rewrite", "-o", out, source, "--frames", "0-1", status=1)
    assert "pixel format" in done.stderr


def test_rows_and_other_videos_stay(gopfs, corpus, out, tmp_path):
    video = corpus / "h264_nob.mp4"
    made = read_pack(gopfs.pack(tmp_path / "made.video", video, video, index="v1"))
    runs = [(5, 1, 80), (2, NULL, 0), (90, 0, 0), (1, PLACEHOLDER, 0), (3, 1, 0)]
    indexes = [made.indexes[0], b"", b"\x09from the future"]
    before = Pack([*made.videos, b"no video"], indexes, runs)
    gopfs("rewrite", "-o", out, before.write(tmp_path / "in.video"), "--video", 0, "--video", 1)
    after = read_pack(out)
    assert after.runs == runs
    assert after.videos[0] != before.videos[0] and after.videos[2] == b"no video"
    assert after.indexes[0][0] == 1 and after.indexes[1:] == indexes[1:]
    gopfs("rewrite", "-o", out, tmp_path / "in.video", "--video", 1, "--index", "v2", "--force")
    assert [index[0] for index in read_pack(out).indexes] == [1, 2, 9]


def test_heat_leads_to_the_gops_that_were_read(gopfs, rewrite, corpus, mount, out, tmp_path):
    (folder := tmp_path / "lake").mkdir()
    video = corpus / "h264_nob.mp4"
    pack = gopfs.pack(folder / "a.video", video, video)
    gopfs.pack(folder / "b.video", video)
    mnt = mount(folder)
    assert mnt.json_lines(".gopfs/heat.jsonl") == []
    for name in ["rows/115.png", "rows/115.npy", "000001/clips/60-70.npy", "000000/meta.json"]:
        (mnt / "a.video" / name).read_bytes()
    (mnt / "a.video/000000/gops/0.mp4").stat()
    (mnt / "b.video/000000/gops/0.mp4").read_bytes()
    fields = ["path", "video", "first_frame", "frames", "reads"]
    assert [[line[f] for f in fields] for line in mnt.json_lines(".gopfs/heat.jsonl")] == [
        ["a.video/000001", 1, 25, 1, 2],
        ["a.video/000001", 1, 60, 10, 1],
        ["b.video/000000", 0, 0, 20, 1],
    ]
    [report], _ = rewrite(pack, "--hot", mnt / ".gopfs/heat.jsonl", "--gop", 4)
    assert (report["video"], report["encoded"]) == (1, [[20, 40], [60, 80]])
    assert read_pack(out).videos[0] == video.read_bytes()

    # Short GOPs are not encoded a second time.
    line = json.dumps({"video": 1, "first_frame": 25, "frames": 1})
    gopfs("rewrite", "-o", tmp_path / "again.video", out, "--hot", "-", "--gop", 4, input=line)
    assert (tmp_path / "again.video").read_bytes() == out.read_bytes()


def test_heat_is_bounded(mount, tmp_path):
    mnt = mount(encode(tmp_path / "in.mp4", "-c:v libx264 -g 1", frames=135, size="16x16"))
    for name in ("gops/7.mp4", "gops/07.mp4"):
        (mnt / name).read_bytes()
    for first in range(135):
        for end in range(first + 2, 136):
            (mnt / f"clips/{first}-{end}.mp4").read_bytes()
    lines = mnt.json_lines(".gopfs/heat.jsonl")
    assert 4096 < len(lines) <= 8192
    assert (lines[0]["first_frame"], lines[0]["reads"]) == (7, 2)


@pytest.mark.parametrize(
    "args, status, cause",
    [
        ("--frames 5-5", 2, "--frames takes"),
        ("--frames 80-91", 1, "frame 90 is out of range"),
        ("--frames 0-1 --codec vp9", 1, "its codec is h264"),
        ("--video 1", 1, "no video 1"),
        ("--crf 60", 1, "at most 51"),
        ("--hot -", 1, "line 1"),
    ],
)
def test_a_wrong_request_names_its_fault(gopfs, corpus, out, args, status, cause):
    done = gopfs("rewrite", "-o", out, corpus / "aac.mp4", *args.split(), status=status, input="{}")
    assert cause in done.stderr
    assert not list(out.parent.iterdir())


@pytest.mark.parametrize("part", [(), ("--frames", "0-")])
@pytest.mark.parametrize("damage", ["packet", "keyframe", "end"])
def test_damage_is_an_error(gopfs, corpus, out, tmp_path, damage, part):
    sound_file = corpus / "faststart.mp4"
    data = sound_file.read_bytes()
    packets = ffprobe(sound_file, "-select_streams v -show_entries packet=pos")["packets"]
    if damage == "end":
        data = data[: int(packets[60]["pos"])]
    else:
        data = changed(data, int(packets[0 if damage == "keyframe" else 45]["pos"]))
    (source := tmp_path / "in.mp4").write_bytes(data)
    assert str(source) in gopfs("rewrite", "-o", out, source, *part, status=1).stderr
    assert list(tmp_path.iterdir()) == [source]


def test_the_output_cannot_be_the_input(gopfs, corpus, out):
    before = gopfs.pack(out, corpus / "aac.mp4").read_bytes()
    assert "both" in gopfs("rewrite", "-o", out, out, "--force", status=1).stderr
    assert out.read_bytes() == before


@pytest.mark.parametrize("part", [(), ("--frames", "0-1")])
def test_a_full_disk_leaves_nothing(gopfs, corpus, out, part):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000))

    done = gopfs("rewrite", "-o", out, corpus / "aac.mp4", *part, status=1, preexec_fn=limit)
    assert "too large" in done.stderr
    assert not list(out.parent.iterdir())


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_signal_leaves_nothing(gopfs, corpus, out, tmp_path, number):
    pack = gopfs.pack(tmp_path / "in.video", *[corpus / "aac.mp4"] * 100)
    before = pack.read_bytes()
    with subprocess.Popen([PROGRAM, "rewrite", "-o", out, pack]) as process:
        time.sleep(0.4)
        process.send_signal(number)
    assert process.returncode == -number
    assert list(tmp_path.iterdir()) == [pack]
    assert pack.read_bytes() == before


@pytest.mark.parametrize("part", [[], ["--frames", "25-35"]])
def test_from_s3_to_s3(gopfs, bucket, corpus, out, tmp_path, part):
    source, result = corpus / "hevc_open_hvc1.mp4", tmp_path / "result.mp4"
    remote = bucket.put("in.video", gopfs.pack(tmp_path / "in.video", source))
    gopfs("rewrite", "-o", bucket.uri("out.video"), remote, "--gop", 5, *part, env=bucket.env)
    out.write_bytes(bucket.get("out.video"))
    gopfs("verify", "--decode", out)
    result.write_bytes(read_pack(out).videos[0])
    assert times(result) == times(source)
    assert 40 < psnr(source, result) < math.inf
