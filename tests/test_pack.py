"""gopfs pack: what it writes, and what it refuses."""

import os
import resource
import shutil
import struct
import subprocess
import time
from contextlib import suppress
from itertools import product

import av
import pytest

from harness.corpus import NAMES, made_once
from harness.media import X264, X265, encode, ffmpeg, framemd5, pyav_frames
from harness.packs import index_v1, index_v2, read_pack


def failure(done):
    """The one line that a failed command printed."""
    (line,) = done.stderr.splitlines()
    assert line.startswith("gopfs: ")
    assert not done.stdout
    return line


def test_inputs_become_videos_and_rows_in_order(gopfs, corpus, serve, tmp_path):
    first, second, third = (corpus / name for name in ("vfr.mp4", "vp9.mp4", "h264.mkv"))
    url = serve(corpus).url(second)
    done = gopfs("pack", "-o", tmp_path / "out.video", first, f"{url}?token=secret", third)
    pack = read_pack(tmp_path / "out.video")
    assert pack.videos == [path.read_bytes() for path in (first, second, third)]
    assert pack.runs == [(63, 0, 0), (90, 1, 0), (90, 2, 0)]
    assert done.stdout.splitlines() == [
        f"{first}: video 0, rows 0 to 62, 4 keyframes",
        f"{url}: video 1, rows 63 to 152, 5 keyframes",
        f"{third}: video 2, rows 153 to 242, no index (it is no well-formed MP4 or QuickTime file)",
    ]


def test_each_index_option_gives_its_encoding(gopfs, corpus, tmp_path):
    def index(**options):
        out = tmp_path / f"{len(os.listdir(tmp_path))}.video"
        return read_pack(gopfs.pack(out, video, **options)).indexes[0]

    video = corpus / "h264_open.mp4"
    lines = gopfs.json_lines("keyframes", video)
    entries = [(line["frame"], line["pts"], line["offset"]) for line in lines]
    moov = video.read_bytes().rindex(b"moov") - 4
    ranges = [(0, 48), (moov, video.stat().st_size - moov)]
    assert index() == index_v2(entries, ranges)
    assert index(index="v2", compression="none") == index_v2(entries, ranges, raw=True)
    assert index(index="v1") == index_v1(entries, ranges)
    assert index(index="none") == b""


def test_a_row_is_a_frame_that_a_decoder_delivers(gopfs, corpus, tmp_path):
    pack = read_pack(gopfs.pack(tmp_path / "all.video", *(corpus / name for name in NAMES)))
    rows = {name: run[0] for name, run in zip(NAMES, pack.runs, strict=True)}
    assert rows == {name: sum(1 for _ in pyav_frames(corpus / name)) for name in NAMES}


def decodable_frames(path):
    """By a current FFmpeg: old ones make up pictures for HEVC that lacks its start."""
    count = 0
    with av.open(str(path)) as container:
        for packet in container.demux(video=0):
            with suppress(av.InvalidDataError):
                count += len(packet.decode())
    return count


@pytest.mark.parametrize(
    "options",
    [
        f"{X264}:bframes=0",
        f"{X264}:bframes=3:open-gop=1",
        f"{X264}:bframes=0:intra-refresh=1:ref=1",
        f"{X264}:bframes=3:intra-refresh=1",
        f"{X265}:bframes=3:open-gop=1",
    ],
    ids=["closed", "open", "refresh", "reordered refresh", "hevc"],
)
def test_frames_that_lack_their_start_are_no_rows(gopfs, tmp_path, options):
    whole = encode(tmp_path / "whole.mp4", f"{options}:keyint=20:repeat-headers=1")
    outputs, videos = [], []
    for dropped, container in product([7, 17, 20], ["mp4", "mkv", "ts"]):
        videos.append(tmp_path / f"{dropped}.{container}")
        outputs += [f"-c copy -bsf:v noise=drop=lt(n\\,{dropped})", videos[-1]]
    ffmpeg("-i", whole, *outputs)
    pack = read_pack(gopfs.pack(tmp_path / "out.video", *videos))
    assert [run[0] for run in pack.runs] == [decodable_frames(video) for video in videos]


@pytest.mark.parametrize(
    ("options", "raw"),
    [(f"{X264}:bframes=1", "h264"), (f"{X265}:bframes=2", "hevc"), ("-c:v libxvid -bf 1", "avi")],
)
def test_b_frames_that_the_tables_misstate_get_no_index(gopfs, tmp_path, options, raw):
    ffmpeg("-i", encode(tmp_path / f"raw.{raw}", options, frames=20), "-c copy", tmp_path / "a.mp4")
    done = gopfs("pack", "-o", tmp_path / "out.video", tmp_path / "a.mp4")
    assert "B-frames" in done.stdout
    assert read_pack(tmp_path / "out.video").indexes == [b""]


BAD_INPUTS = {
    "missing": (lambda path, corpus: None, "No such file"),
    "empty": (lambda path, corpus: path.touch(), "empty"),
    "directory": (lambda path, corpus: path.mkdir(), "directory"),
    "text": (lambda path, corpus: path.write_text("no video here\n" * 99), "container"),
    "picture": (
        lambda path, corpus: ffmpeg("-i", corpus / "aac.mp4", "-frames:v 1 -f apng", path),
        "container",
    ),
    "audio": (lambda path, corpus: ffmpeg("-i", corpus / "aac.mp4", "-vn", path), "no video"),
    "without its end": (
        lambda path, corpus: path.write_bytes((corpus / "faststart.mp4").read_bytes()[:50000]),
        "truncated",
    ),
    "without its moov": (
        lambda path, corpus: path.write_bytes((corpus / "aac.mp4").read_bytes()[:50000]),
        "truncated",
    ),
}


@pytest.mark.parametrize("kind", BAD_INPUTS)
def test_a_bad_input_is_named_and_leaves_the_old_output(gopfs, corpus, tmp_path, kind):
    make, cause = BAD_INPUTS[kind]
    bad, out = tmp_path / "bad.mp4", tmp_path / "out" / "old.video"
    make(bad, corpus)
    out.parent.mkdir()
    out.write_bytes(b"old")
    line = failure(gopfs("pack", "--force", "-o", out, corpus / "aac.mp4", bad, status=1))
    assert cause in line.removeprefix(f"gopfs: {bad}: ")
    assert str(bad) in line
    assert os.listdir(out.parent) == [out.name]
    assert out.read_bytes() == b"old"


def test_a_pack_is_no_input(gopfs, corpus, tmp_path):
    pack = gopfs.pack(tmp_path / "in.video", corpus / "aac.mp4", corpus / "vp9.mp4")
    assert "is a pack" in failure(gopfs("pack", "-o", tmp_path / "out.video", pack, status=1))


def test_only_force_replaces_an_output(gopfs, corpus, tmp_path):
    out = tmp_path / "out.video"
    out.write_bytes(b"old")
    assert "--force" in failure(gopfs("pack", "-o", out, corpus / "vp9.mp4", status=1))
    assert out.read_bytes() == b"old"
    gopfs("pack", "--force", "-o", out, corpus / "vp9.mp4")
    assert read_pack(out).runs == [(90, 0, 0)]


@pytest.mark.parametrize("name", ["a.mp4", "link.mp4"])
def test_the_output_is_never_an_input(gopfs, corpus, tmp_path, name):
    video = shutil.copy(corpus / "vp9.mp4", tmp_path / "a.mp4")
    (tmp_path / "link.mp4").symlink_to(video)
    line = failure(gopfs("pack", "--force", "-o", video, tmp_path / name, status=1))
    assert "both an input and the output" in line
    assert video.read_bytes() == (corpus / "vp9.mp4").read_bytes()


def test_a_failed_write_leaves_nothing(gopfs, corpus, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50000, 50000))

    out = tmp_path / "out.video"
    done = gopfs("pack", "-o", out, corpus / "aac.mp4", status=1, preexec_fn=limit)
    assert str(out) in failure(done)
    assert os.listdir(tmp_path) == []


def test_a_killed_run_leaves_no_output(gopfs, corpus, serve, tmp_path):
    slow = serve(corpus, mb_per_s=0.1)
    out = tmp_path / "out.video"
    inputs = [corpus / "aac.mp4", slow.url("concat_av1.mp4")]
    with subprocess.Popen([gopfs.path, "pack", "-o", out, *inputs]) as process:
        while len(slow.ranges()) < 2:
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    assert not out.exists()


@pytest.mark.parametrize(
    "args", ["a.mp4", "-o x", "-o x --index v3 a.mp4", "-o x --compression zstd a.mp4"]
)
def test_wrong_usage_exits_2(gopfs, tmp_path, args):
    failure(gopfs("pack", *args.split(), status=2, cwd=tmp_path))
    assert os.listdir(tmp_path) == []


def test_the_help_warns_of_what_paimon_reads(gopfs):
    assert "Paimon 2.1.0 reads only packs with --index v1 or none" in gopfs("pack", "-h").stdout


@pytest.fixture(scope="module")
def many_keyframes():
    """70,000 keyframes: 100 different ones, over and over."""

    def make(folder):
        encode(folder / "loop.mp4", f"{X264}:keyint=1", frames=100, size="32x32")
        ffmpeg("-stream_loop 699 -i", folder / "loop.mp4", "-c copy", folder / "long.mp4")

    return made_once("many-keyframes", "100 x 700", make)


def test_more_than_65536_keyframes_pack_list_and_play(gopfs, mount, many_keyframes, tmp_path):
    pack = gopfs.pack(tmp_path / "long.video", many_keyframes / "long.mp4")
    assert struct.unpack_from("<B8x4xQ", read_pack(pack).indexes[0]) == (2, 70000)
    assert [line["frame"] for line in gopfs.json_lines("keyframes", pack)] == list(range(70000))
    gops = mount(pack) / "000000/gops"
    assert len(os.listdir(gops)) == 70000
    chosen, loop = [0, 4095, 4096, 65535, 65536, 69999], framemd5(many_keyframes / "loop.mp4")
    assert framemd5(*(gops / f"{n:06d}.mp4" for n in chosen)) == [loop[n % 100] for n in chosen]


def test_too_many_keyframes_for_v1_name_v2(gopfs, many_keyframes, tmp_path):
    video = many_keyframes / "long.mp4"
    done = gopfs("pack", "--index", "v1", "-o", tmp_path / "out.video", video, status=1)
    assert "70000 keyframes" in failure(done)
    assert "--index v2" in done.stderr
    assert os.listdir(tmp_path) == []
