"""Writing through the Python package, judged by the program, ffmpeg and pypaimon."""

import json
import os
from fractions import Fraction

import numpy as np
import pytest

from harness.media import encode
from harness.package import package
from harness.packs import read_pack
from harness.pictures import distance, rgb
from harness.tables import History, live_files, read_columns, small_videos


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return encode(tmp_path_factory.mktemp("videos") / "a.mp4")


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out/out.video"


def test_pack_merge_and_rewrite_write_what_the_program_does(gopfs, video, tmp_path):
    odd = tmp_path / os.fsdecode(b"caf\xe9 \xc3\xa9.mp4")
    odd.symlink_to(video)
    ours, theirs = tmp_path / "ours.video", tmp_path / "theirs.video"
    reports = package.pack((path for path in [video, str(odd)]), ours, index="v1", memory="64M")
    gopfs("pack", "-o", theirs, "--index", "v1", video, odd)
    assert ours.read_bytes() == theirs.read_bytes()
    assert [(r["input"], r["first_row"]) for r in reports] == [(str(video), 0), (str(odd), 90)]
    with pytest.raises(FileExistsError, match="ours"):
        package.pack(video, ours)

    reports = package.merge([ours, ours], tmp_path / "merged.video")
    gopfs("merge", "-o", theirs, "--force", ours, ours)
    assert (tmp_path / "merged.video").read_bytes() == theirs.read_bytes()
    assert [report["first_row"] for report in reports] == [0, 180]

    [report] = package.rewrite(video, ours, frames=["20-25"], gop=np.int64(4), force=True)
    gopfs("rewrite", "-o", theirs, "--force", "--frames", "20-25", "--gop", 4, video)
    assert ours.read_bytes() == theirs.read_bytes()
    assert report["encoded"] == [[20, 40]]


@pytest.mark.parametrize("kind", ["iterator", "array", "strided", "grey"])
def test_frames_are_encoded(gopfs, video, out, tmp_path, kind):
    frames = rgb(video, 128, 96)
    if kind == "strided":
        frames = frames[:, ::-1, ::2]
    if kind == "grey":
        frames = frames[..., 1:2].repeat(3, axis=3)
    given = {"array": frames, "grey": frames[..., 0]}.get(kind, iter(frames))
    [report] = package.pack(given, out, fps=Fraction(30000, 1001), gop=10, crf=8)
    assert (report["rows"], report["keyframes"], report["stored"]) == (90, 9, "encoded")
    (tmp_path / "stored.mp4").write_bytes(read_pack(out).videos[0])
    decoded = rgb(tmp_path / "stored.mp4", frames.shape[2], 96)
    nearest = [np.argmin([distance(got, frame) for frame in frames]) for got in decoded[::11]]
    assert nearest == list(range(0, 90, 11))
    pixels, pixel_format = (frames[..., 0], "gray") if kind == "grey" else (frames, "rgb24")
    flags = f"--codec h264 --fps 30000/1001 --gop 10 --crf 8 --size {frames.shape[2]}x96".split()
    theirs = tmp_path / "theirs.video"
    flags += ["--pix-fmt", pixel_format]
    gopfs("pack", "-o", theirs, *flags, "-", input=pixels.tobytes(), text=False)
    assert out.read_bytes() == theirs.read_bytes()
    meta = json.loads(package.open(out).read("0/meta.json"))
    assert meta["fps"] == pytest.approx(29.97, abs=0.001)


def blank(count, shape=(32, 32, 3)):
    return [np.zeros(shape, np.uint8)] * count


def failing_frames():
    yield from blank(40)
    raise KeyError("the camera is gone")


@pytest.mark.parametrize(
    ("frames", "options", "kind", "cause"),
    [
        (failing_frames, {}, KeyError, "camera"),
        (lambda: blank(3) + blank(1, (32, 16, 3)), {}, OSError, r"frame 3 is \(32, 16, 3\)"),
        (lambda: [np.zeros((8, 8, 3))], {}, OSError, "float64"),
        (lambda: blank(1, (3, 32, 32)), {}, OSError, r"\(H, W, 3\)"),
        (lambda: [], {}, OSError, "nothing"),
        (lambda: blank(9000), {"codec": "none"}, OSError, "codec"),
    ],
)
def test_a_failure_leaves_no_output(out, frames, options, kind, cause):
    with pytest.raises(kind, match=cause):
        package.pack(frames(), out, fps=30, **options)
    assert list(out.parent.iterdir()) == []


def test_progress_is_told_and_can_end_the_command(video, out):
    def refuse(_):
        raise KeyError("enough")

    with pytest.raises(KeyError, match="enough"):
        package.pack([video] * 3, out, progress=refuse)
    assert list(out.parent.iterdir()) == []
    told = []
    package.pack([video] * 3, out, progress=told.append)
    assert 0 < told[-1]["done"] <= told[-1]["total"] == 3 * video.stat().st_size


@pytest.mark.parametrize("in_steps", [False, True])
def test_compaction_keeps_every_row(tmp_path, in_steps):
    history = History(tmp_path, small_videos(tmp_path), columns=("camera",), sites=("lab",))
    history.append()
    history.replace_video()
    before, files = read_columns(history.table, ["camera"]), len(live_files(history.path))
    if in_steps:
        plan = package.compact_plan(history.path)
        tasks = range(len(plan["tasks"]))
        results = (package.compact_run(history.path, plan, task) for task in tasks)
        report = package.compact_commit(history.path, results)
    else:
        report = package.compact(history.path)
    assert report["tasks"] > 0
    assert len(live_files(history.path)) < files
    assert read_columns(history.table, ["camera"], report["snapshot"]) == before
    assert package.compact(history.path)["snapshot"] is None
