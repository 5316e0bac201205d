"""gopfs pack on folders, images and raw frames: remuxing, encoding, rolling over, reindexing."""

import io
import json
import os
import pty
import resource
import shutil
import signal
import subprocess
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image
from pypaimon.read.reader.video_format_reader import VideoFileMeta
from pypaimon.table.row.video_keyframe_index import VideoKeyframeIndex

from harness.media import X264, encode, ffmpeg, ffprobe, framemd5
from harness.packs import Pack, read_pack

pytest_plugins = ["harness.minio"]

WIDTH, HEIGHT, STEP = 64, 48, 9
RAW = ["--codec", "h264", "--size", f"{WIDTH}x{HEIGHT}", "-"]


def picture(number, width=WIDTH, height=HEIGHT):
    """One colour, whose red tells the number."""
    return np.full((height, width, 3), (10 + STEP * number, 200, 40), np.uint8)


def raw_frames(count):
    return b"".join(picture(n).tobytes() for n in range(count))


def image_folder(folder, count, extension="png", **size):
    folder.mkdir(parents=True)
    for n in range(count):
        Image.fromarray(picture(n, **size)).save(folder / f"frame{n}.{extension}")
    return folder


def colours(path):
    """Each frame's mean colour, as ffmpeg shows it."""
    stream = ffprobe(path, "-show_streams")["streams"][0]
    pixels = ffmpeg(
        "-i", path, "-fps_mode passthrough -sws_flags accurate_rnd -f rawvideo -pix_fmt rgb24 -"
    )
    return (
        np.frombuffer(pixels, np.uint8).reshape(-1, stream["width"] * stream["height"], 3).mean(1)
    )


def assert_pictures(path, count):
    expected = np.array([picture(n)[0, 0] for n in range(count)])
    got = colours(path)
    assert got.shape == expected.shape
    assert np.abs(got - expected).max() < STEP / 2


def paimon_reads(pack):
    """Each row is the frame that Paimon takes it for, and each index the one that it would make."""
    ours = read_pack(pack)
    with pack.open("rb") as stream:
        meta = VideoFileMeta(stream, pack.stat().st_size)
    rows = [(video, first + n) for count, video, first in ours.runs for n in range(count)]
    data = pack.read_bytes()
    assert meta.record_count == len(rows)
    for row, (video, frame) in enumerate(rows):
        offset, length, its_frame = meta.frame(row)[:3]
        assert (data[offset : offset + length], its_frame) == (ours.videos[video], frame)
    for video, index in zip(ours.videos, ours.indexes, strict=True):
        assert VideoKeyframeIndex.inspect(io.BytesIO(video), len(video)).serialize() == index


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out" / "a.video"


@pytest.fixture
def ingest(gopfs, out, tmp_path):
    """Writes a v1 pack that gopfs and Paimon must accept, and gives its videos as files."""

    def run(*args, **options):
        done = gopfs("pack", "--json", "--index=v1", "-o", out, *args, text=False, **options)
        run.report = [json.loads(line) for line in done.stdout.splitlines()]
        run.warnings = done.stderr.decode()
        assert os.listdir(out.parent) == [out.name]
        gopfs("verify", "--decode", out)
        paimon_reads(out)
        paths = [tmp_path / f"stored{n}.mp4" for n in range(len(run.report))]
        for path, video in zip(paths, read_pack(out).videos, strict=True):
            path.write_bytes(video)
        return paths

    return run


@pytest.fixture
def refusal(gopfs, out):
    """The one line of a run that fails and leaves nothing."""

    def run(*args, status=1, **options):
        done = gopfs("pack", "-o", out, *args, status=status, text=False, **options)
        assert not done.stdout
        assert os.listdir(out.parent) == []
        (line,) = done.stderr.decode().splitlines()
        return line

    return run


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return encode(tmp_path_factory.mktemp("small") / "a.mp4", f"{X264}:keyint=5", frames=10)


NATURAL = ["a.MP4", "ep2/1.mp4", "ep2/10.mp4", "Ep3.mp4", "ep007.mp4", "ep7.mp4", "ep10/x/y.mp4"]


def test_a_directory_is_walked_in_natural_order(ingest, small, tmp_path):
    for name in [*NATURAL, ".hidden/1.mp4", "._a.mp4", "ep2/notes.txt"]:
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(small, tmp_path / "in" / name)
    (tmp_path / "in/ep2/loop").symlink_to("..")
    ingest(tmp_path / "in")
    assert [line["input"] for line in ingest.report] == [f"{tmp_path}/in/{n}" for n in NATURAL]
    assert "left out 1 other file, notes.txt" in ingest.warnings
    assert ingest.report[1] == {
        "input": f"{tmp_path}/in/ep2/1.mp4",
        "pack": f"{tmp_path}/out/a.video",
        "video": 1,
        "first_row": 10,
        "rows": 10,
        "bytes": small.stat().st_size,
        "stored": "copied",
        "keyframes": 2,
        "no_index": None,
    }


def test_a_prefix_is_walked_like_a_directory(ingest, bucket, small, tmp_path):
    images = image_folder(tmp_path / "images", 12)
    bucket.put_all({f"in/{name}": small for name in NATURAL[:3]})
    bucket.put_all({f"in/z/{image.name}": image for image in images.iterdir()})
    videos = ingest("--codec", "h264", bucket.uri("in"))
    names = [line["input"].rstrip("/") for line in ingest.report]
    assert names == [bucket.uri(f"in/{name}") for name in [*NATURAL[:3], "z"]]
    assert_pictures(videos[3], 12)


def test_remux_keeps_every_picture_and_leaves_a_plain_mp4_alone(ingest, small, tmp_path):
    others = [tmp_path / name for name in ("a.mkv", "a.ts", "fragmented.mp4")]
    for path, flags in zip(others, ["", "", "-movflags frag_keyframe+empty_moov"], strict=True):
        ffmpeg("-i", small, "-c copy", flags, path)
    plain, *copies = ingest("--remux", small, *others)
    assert [line["stored"] for line in ingest.report] == ["copied"] + ["remuxed"] * 3
    assert plain.read_bytes() == small.read_bytes()
    assert framemd5(*copies) == framemd5(small) * 3
    assert not ingest.warnings


def test_remux_warns_of_streams_that_it_leaves_out(ingest, corpus, tmp_path):
    ffmpeg("-i", corpus / "aac.mp4", "-map 0 -map 0:a -c copy -t 0.5", tmp_path / "a.mkv")
    (video,) = ingest("--remux", tmp_path / "a.mkv")
    assert "a.mkv: left out 1 stream" in ingest.warnings
    assert len(ffprobe(video, "-show_streams")["streams"]) == 2


@pytest.mark.parametrize(
    ("alias", "codec"), [("x264", "h264"), ("h265", "hevc"), ("av1", "av1"), ("vp9", "vp9")]
)
def test_images_are_encoded_in_natural_order(gopfs, ingest, out, tmp_path, alias, codec):
    folder = image_folder(tmp_path / "in", 12, height=64)
    (video,) = ingest("--codec", alias, "--fps", "30000/1001", "--gop", 5, folder)
    assert_pictures(video, 12)
    assert ffprobe(video, "-show_streams")["streams"][0]["codec_name"] == codec
    assert [line["frame"] for line in gopfs.json_lines("keyframes", out)] == [0, 5, 10]
    with av.open(str(video)) as container:
        times = [frame.pts * frame.time_base for frame in container.decode(video=0)]
    assert times == [Fraction(1001 * n, 30000) for n in range(12)]


def test_each_folder_is_a_video_and_may_mix_kinds_of_image(ingest, small, tmp_path):
    mixed = image_folder(tmp_path / "in/2", 0)
    Image.new("L", (WIDTH, HEIGHT), 99).save(mixed / "0.png")
    for n, extension in enumerate(["jpg", "bmp", "tiff", "webp", "ppm"], 1):
        Image.fromarray(picture(n)).save(mixed / f"{n}.{extension}")
    Image.fromarray(picture(6)).quantize().save(mixed / "6.png")
    shutil.copy(small, image_folder(tmp_path / "in/10", 1))
    first, _ = ingest("--codec", "h264", "--crf", 5, tmp_path / "in")
    expected = [(99, 99, 99), *(picture(n)[0, 0] for n in range(1, 7))]
    assert np.abs(colours(first) - np.array(expected)).max() < STEP / 2
    assert "left out 1 other file, frame0.png" in ingest.warnings


def test_a_photo_is_turned_upright(ingest, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(picture(0)).save(image_folder(tmp_path / "in", 0) / "0.jpg", exif=exif)
    stream = ffprobe(*ingest("--codec", "h264", tmp_path / "in"), "-show_streams")["streams"][0]
    assert (stream["width"], stream["height"]) == (HEIGHT, WIDTH)


@pytest.mark.parametrize("codec", ["h264", "hevc", "av1", "vp9"])
def test_odd_sides_are_kept(ingest, tmp_path, codec):
    (video,) = ingest("--codec", codec, image_folder(tmp_path / "in", 3, width=65, height=67))
    stream = ffprobe(video, "-show_streams")["streams"][0]
    assert (stream["width"], stream["height"]) == (65, 67)
    assert_pictures(video, 3)


@pytest.mark.parametrize("extension", ["png", "jpg"])
@pytest.mark.parametrize("fault", ["size", "truncated", "text", "empty"])
def test_a_bad_image_is_named(refusal, tmp_path, extension, fault):
    bad = image_folder(tmp_path / "in", 4, extension) / f"frame2.{extension}"
    noise = np.random.default_rng(1).integers(0, 256, (HEIGHT, WIDTH, 3), np.uint8)
    Image.fromarray(noise[2:] if fault == "size" else noise).save(bad)
    content = bad.read_bytes()
    bad.write_bytes(
        {"truncated": content[:-300], "text": b"text", "empty": b""}.get(fault, content)
    )
    assert refusal("--codec", "h264", bad.parent).startswith(f"gopfs: {bad}: ")


def test_a_broken_link_among_images_is_no_missing_frame(refusal, tmp_path):
    link = image_folder(tmp_path / "in", 2) / "frame2.png"
    link.symlink_to("gone.png")
    assert str(link) in refusal("--codec", "h264", link.parent)


def test_images_without_a_codec_name_the_option(refusal, tmp_path):
    folder = image_folder(tmp_path / "in", 1)
    assert "--codec" in refusal(folder)
    assert "give its directory" in refusal("--codec", "h264", folder / "frame0.png")


@pytest.mark.parametrize("pixels", ["rgb24", "bgra", "yuv420p", "yuyv422"])
def test_raw_frames_are_encoded(ingest, pixels):
    convert = f"-f rawvideo -pix_fmt rgb24 -s {WIDTH}x{HEIGHT} -i - -f rawvideo -pix_fmt {pixels} -"
    (video,) = ingest("--pix-fmt", pixels, *RAW, input=ffmpeg(convert, input=raw_frames(12)))
    assert_pictures(video, 12)
    assert (ingest.report[0]["input"], ingest.report[0]["rows"]) == ("-", 12)


def test_raw_frames_must_be_whole(refusal):
    assert "standard input: frame 2 is partial" in refusal(*RAW, input=raw_frames(3)[:-1])
    assert "no frames" in refusal(*RAW, input=b"")


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.webm", "-c:v libvpx"), ("a.mkv", "-c:v ffv1"), ("a.avi", "-c:v libxvid -bf 2 -q:v 2")],
)
def test_a_video_that_cannot_be_copied_is_encoded(ingest, tmp_path, name, options):
    raw = f"-f rawvideo -pix_fmt rgb24 -s {WIDTH}x{HEIGHT} -i -"
    ffmpeg(raw, options, "-pix_fmt yuv420p", tmp_path / name, input=raw_frames(12))
    (video,) = ingest("--codec", "h264", "--gop", 4, "--crf", 5, tmp_path / name)
    got, expected = colours(video), colours(tmp_path / name)
    assert got.shape == expected.shape
    assert np.abs(got - expected).max() < STEP / 2
    assert (ingest.report[0]["stored"], ingest.report[0]["keyframes"]) == ("encoded", 3)


def test_packs_roll_over_below_the_target_size(gopfs, small, corpus, out):
    big, target = corpus / "aac.mp4", int(small.stat().st_size * 2.5)
    assert big.stat().st_size > target
    inputs = [small, small, small, big, small]
    lines = gopfs.json_lines("pack", "--json", "--target-size", target, "-o", out, *inputs)
    packs = sorted(out.parent.iterdir())
    assert [pack.name for pack in packs] == [f"a-{n:06d}.video" for n in range(4)]
    assert [video for pack in packs for video in read_pack(pack).videos] == [
        path.read_bytes() for path in inputs
    ]
    assert [pack.stat().st_size <= target for pack in packs] == [True, True, False, True]
    places = [(0, 0, 0), (0, 1, 10), (1, 0, 0), (2, 0, 0), (3, 0, 0)]
    assert [(line["pack"], line["video"], line["first_row"]) for line in lines] == [
        (str(packs[pack]), video, row) for pack, video, row in places
    ]
    gopfs("verify", "--decode", out.parent)
    again = gopfs("pack", "--force", "--target-size", target, "-o", out, small)
    assert again.stdout == f"{small}: {packs[0]}, video 0, rows 0 to 9, 2 keyframes\n"
    assert f"{packs[1]}: it was there before" in again.stderr


def test_a_failure_leaves_only_whole_packs_and_reports_them(gopfs, small, out, tmp_path):
    bad = tmp_path / "bad.mp4"
    bad.write_bytes(small.read_bytes()[:-100])
    done = gopfs("pack", "--json", "--target-size=1", "-o", out, small, small, bad, status=1)
    (pack,) = out.parent.iterdir()
    assert json.loads(done.stdout)["pack"] == str(pack)
    assert read_pack(pack).videos == [small.read_bytes()]
    assert str(bad) in done.stderr


def test_a_later_pack_is_never_an_input(gopfs, small, out):
    victim = shutil.copy(small, out.parent / "a-000001.video")
    done = gopfs("pack", "--force", "--target-size=1", "-o", out, small, victim, status=1)
    assert "both an input and the output" in done.stderr
    assert victim.read_bytes() == small.read_bytes()


def test_reindexing_changes_the_indexes_alone(gopfs, small, corpus, tmp_path):
    paths = [small, corpus / "h264.mkv", small]
    runs = [(3, 2, 7), (2, -1, 0), (1, -2, 0), (4, 1, 80), (1, 2, 0)]
    pack = Pack([path.read_bytes() for path in paths], [b""] * 3, runs).write(tmp_path / "0.video")
    for step, index in enumerate(["v1", "v2", "v1", "none"], 1):
        old, pack = pack, tmp_path / f"{step}.video"
        gopfs("pack", "--reindex", "--index", index, "-o", pack, old)
        fresh = read_pack(gopfs.pack(tmp_path / f"fresh{step}.video", *paths, index=index))
        assert read_pack(pack) == fresh._replace(runs=runs)
        gopfs("verify", "--decode", pack)
    with (tmp_path / "3.video").open("rb") as stream:
        meta = VideoFileMeta(stream, os.fstat(stream.fileno()).st_size)
    assert (meta.record_count, meta.frame(6)[2]) == (11, 80)


def test_reindexing_replaces_a_damaged_index_and_refuses_other_damage(
    gopfs, refusal, small, tmp_path
):
    def pack(video, rows):
        return Pack([video], [b"\2damaged"], [(rows, 0, 0)]).write(tmp_path / "in.video")

    video = small.read_bytes()
    assert "in.video: video 0: truncated" in refusal("--reindex", pack(video[:-100], 10))
    assert "past the 10 frames of video 0" in refusal("--reindex", pack(video, 11))
    assert str(small) in refusal("--reindex", small)
    old = pack(video, 10)
    done = gopfs("pack", "--reindex", "--force", "-o", old, old, status=1)
    assert "both an input and the output" in done.stderr
    gopfs("pack", "--reindex", "-o", tmp_path / "new.video", old)
    gopfs("verify", "--decode", tmp_path / "new.video")


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT], ids=["kill", "Ctrl-C"])
def test_a_signal_while_encoding_leaves_no_file(gopfs, small, out, how):
    command = [gopfs.path, "pack", "-o", out, small, *RAW]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        # More than a pipe holds, so the encoder is at work once this returns.
        process.stdin.write(raw_frames(25))
        process.stdin.flush()
        process.send_signal(how)
        assert process.wait(10) != 0
    assert os.listdir(out.parent) == []


@pytest.mark.parametrize("flags", ["--remux", "--codec=h264"])
def test_a_full_disk_leaves_no_file(refusal, corpus, flags):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    line = refusal(flags, corpus / "h264.mkv", preexec_fn=limit)
    assert "a temporary file in" in line
    assert "File too large" in line


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", "-movflags faststart"),
        ("a.mp4", "-movflags frag_keyframe+empty_moov"),
        ("a.mkv", ""),
        ("a.avi", "-c:v mpeg4"),
    ],
)
def test_a_truncated_video_is_named(refusal, small, tmp_path, name, options):
    video = tmp_path / name
    ffmpeg("-i", small, "-c copy", options, video)
    os.truncate(video, video.stat().st_size * 9 // 10)
    for flags in ["--index=v2", "--remux", "--codec=h264"]:
        assert refusal(flags, video).startswith(f"gopfs: {video}: ")


@pytest.mark.parametrize("container", ["matroska", "avi"])
def test_a_recording_that_states_no_length_is_whole(ingest, small, tmp_path, container):
    (tmp_path / "live").write_bytes(ffmpeg("-i", small, "-c:v mpeg4 -f", container, "-"))
    ingest("--remux", tmp_path / "live")
    assert ingest.report[0]["rows"] == 10


def test_progress_shows_on_a_terminal_and_is_erased(gopfs, small, out):
    screen, terminal = pty.openpty()
    gopfs("pack", "-o", out, small, stderr=terminal, env={"TERM": "xterm"})
    os.close(terminal)
    shown = os.read(screen, 4096)
    os.close(screen)
    assert b"pack: 100% of" in shown
    assert shown.endswith(b"\r\033[K")


@pytest.mark.parametrize(
    "args",
    [
        "--codec mpeg9 a",
        "--fps 30 a",
        "--codec h264 --fps 0 a",
        "--codec h264 --fps 1,5 a",
        "--codec h264 --gop 0 a",
        "--codec h264 --crf 99 a",
        "--codec h264 --remux a",
        "--codec h264 -",
        "--codec h264 --size 8x8 a",
        "--codec h264 --size 8x0 -",
        "--codec h264 --size 8x8 - -",
        "--codec h264 --size 8x8 --pix-fmt pal8 -",
        "--target-size 0 a",
        "--reindex a b",
        "--reindex --remux a",
    ],
)
def test_wrong_usage_exits_2(refusal, args):
    refusal(*args.split(), status=2)


@pytest.mark.parametrize("codec", ["h264", "hevc", "av1", "vp9"])
def test_encoders_keep_their_own_logs_to_themselves(gopfs, out, codec):
    options = {"input": raw_frames(3), "text": False, "env": {"SVT_LOG": None}}
    assert gopfs("pack", "-o", out, *RAW, "--codec", codec, **options).stderr == b""
