"""What tells a newcomer what to do: .gopfs/errors.jsonl, .gopfs/README.txt and mount's welcome."""

import errno
import json
import os
import re
import subprocess
from datetime import UTC, datetime

import pytest

from harness import blobs
from harness.lerobot import Dataset
from harness.media import encode
from harness.package import package
from harness.program import unmount
from harness.samples import samples
from harness.terminal import shown_by

pytest_plugins = ["harness.network", "harness.minio"]


def errors_of(tree):
    return [json.loads(line) for line in tree.read(".gopfs/errors.jsonl").splitlines()]


def fail(tree, path):
    with pytest.raises(OSError) as caught:
        tree.read(path)
    return caught.value


def test_a_mount_shows_each_failure_at_once(faulty, mount):
    remote = faulty()
    tree = mount(remote.url("a.mp4").replace("//", "//me:hush@") + "?token=hush")
    assert tree.json_lines(".gopfs/errors.jsonl") == []
    (tree / "gops/30.mp4").stat()
    remote.set(faults=[403])
    before = datetime.now(UTC).replace(microsecond=0)
    failures = {"frames/999.png": "240 frames", "gops/30.mp4": "403", "frames/7.jpeg": "jpeg"}
    for count, (path, cause) in enumerate(failures.items(), 1):
        with pytest.raises(OSError) as caught:
            (tree / path).read_bytes()
        lines = tree.json_lines(".gopfs/errors.jsonl")
        assert (len(lines), lines[-1]["path"]) == (count, path)
        assert lines[-1]["errno"] == caught.value.errno
        assert cause in lines[-1]["cause"]
        assert before <= datetime.fromisoformat(lines[-1]["time"]) <= datetime.now(UTC)
    assert "hush" not in (tree / ".gopfs/errors.jsonl").read_text()


@pytest.mark.parametrize(
    ("path", "right"),
    [
        ("clips/1-2s.mp4", "1s-2s.mp4"),
        ("frames/7.jpeg", "7.jpg"),
        ("frames/7@224.npy", "7@224x224.npy"),
    ],
)
def test_a_near_miss_is_logged_with_a_name_that_works(path, right):
    with package.open(samples() / "a.mp4") as tree:
        fail(tree, path)
        [line] = errors_of(tree)
        assert (line["path"], line["errno"]) == (path, errno.ENOENT)
        assert right in line["cause"]
        assert tree.read(f"{os.path.dirname(path)}/{right}")


def test_probes_are_left_out():
    probes = """.git autorun.inf v2.video/.hidden a.mp4/video.srt a.mp4/meta.json/x table/HEAD
        a.mp4/frames/.DS_Store a.mp4/frames/Thumbs.db a.mp4/clips/0-5.srt a.mp4/gops/._0.mp4
        v2.video/rows/__init__.py values.blob/desktop.ini table/latest/camera/rows/.git"""
    with package.open(samples()) as tree:
        for path in probes.split():
            fail(tree, path)
        assert errors_of(tree) == []


def test_only_the_latest_are_kept_and_each_once():
    with package.open(samples() / "a.mp4") as tree:
        paths = [f"frames/{1000 + n}.png" for n in range(300)]
        for path in paths + [paths[100]] * 300:
            fail(tree, path)
        paths.append(paths.pop(100))
        assert [line["path"] for line in errors_of(tree)] == paths[-256:]


def test_any_name_stays_text(tmp_path):
    name = b'"\\\n\xff\x1b.mp4'
    (tmp_path / os.fsdecode(name)).write_text("no video")
    with package.open(tmp_path) as tree:
        fail(tree, os.fsdecode(name) + "/frames/0.png")
        [line] = errors_of(tree)
    assert line["path"] == name.decode(errors="replace") + "/frames/0.png"
    assert line["errno"] == errno.EIO


def examples_of(source, **options):
    """The paths that README.txt offers, once each has been read."""
    with package.open(source, **options) as tree:
        section = tree.read(".gopfs/README.txt").decode().split("\n\n")[1]
        paths = re.findall(r"^  (.+?)  ", section, re.MULTILINE)
        assert len(paths) == section.count("\n")
        assert errors_of(tree) == []
        for path in paths:
            tree.read(path)
    assert "index.html" in paths
    return " ".join(paths)


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("a.mp4", [" frames/0.jpg", " frames/sheet.jpg", " clips/1s-2s.mp4", " gops/0.mp4"]),
        ("v2.video", [" rows/0.png", " rows/1,0@224x224.npy", " 000000/frames/0.jpg"]),
        ("values.blob", [" blob.json", " 000000.bin"]),
        ("maps.blob", [" 000000/a.bin"]),
        ("table", [" latest/camera/rows/0.png", ".video/000000/gops/0.mp4"]),
        ("", [".mp4/frames/0.jpg"]),
    ],
)
def test_the_examples_work_for_each_kind_of_source(name, wanted):
    examples = examples_of(samples() / name)
    assert [part for part in wanted if part not in examples] == []


def test_the_examples_pass_over_what_fails_and_fit_the_video(tmp_path):
    folder = tmp_path / "set"
    (folder / "b c").mkdir(parents=True)
    (folder / "a.mp4").write_text("no video")
    assert examples_of(folder) == "index.html"
    encode(folder / "b c/one.mkv", "-c:v ffv1", frames=1, size="32x32")
    assert " b c/one.mkv/clips/0-1.mkv" in examples_of(folder)
    (tmp_path / "list").write_text("set/a.mp4\nset/b c/one.mkv\n")
    assert " b c/one.mkv/gops/0.mkv" in examples_of(tmp_path / "list", list=True)


def test_the_examples_reach_videos_that_are_values_or_stay_files(tmp_path):
    blobs.write(tmp_path / "a.blob", [None, (samples() / "0.mp4").read_bytes()])
    assert " 000001/frames/0.jpg" in examples_of(tmp_path / "a.blob")
    assert " 0.mp4.d/frames/0.jpg" in examples_of(samples(), videos="files")


def test_the_examples_of_a_dataset_are_its_episodes_and_rows(tmp_path):
    root = Dataset(tmp_path / "below").root
    for source, above in [(root, ""), (tmp_path, f"{root.relative_to(tmp_path)}/")]:
        examples = examples_of(source)
        for pattern in ("rows/0.json", r"rows/\S+/0.png", r"episodes/000000/\S+/frames/0.jpg"):
            assert re.search(f" {above}{pattern}", examples)


def test_the_readme_outlasts_a_stalled_server(faulty, tmp_path):
    (tmp_path / "list").write_text(faulty(faults=["stall"]).url("a.mp4"))
    with package.open(tmp_path / "list", list=True, timeout="400ms") as tree:
        assert b"clips/A-B.mp4" in tree.read(".gopfs/README.txt")


def test_mount_tells_a_terminal_what_to_try(gopfs, tmp_path):
    point = tmp_path / "it's here"
    point.mkdir()
    try:
        shown = shown_by(gopfs, "mount", samples() / "a.mp4", point.name, cwd=tmp_path)
        assert shown.startswith(f"Mounted {samples() / 'a.mp4'} on it's here")
        tried = subprocess.check_output(shown.splitlines()[-1], shell=True, cwd=tmp_path)
        assert b"frames/0.jpg" in tried
        unmount(point)
        done = gopfs("mount", samples() / "a.mp4", point)
        assert done.stdout + done.stderr == ""
    finally:
        unmount(point)


def look_around(tree):
    for command in ("ls -la . x x/y .gopfs", "find . -maxdepth 3 -ls"):
        output = subprocess.check_output(command.split(), cwd=tree, text=True)
        assert output.count(".mp4") + output.count(".video") == 6


NAMES = [f"x/y/{n}.{extension}" for n in range(3) for extension in ("mp4", "video")]


def test_looking_around_a_list_asks_the_server_nothing(mount_urls, server):
    tree = mount_urls(*map(server.url, NAMES), server.url("z/a/b/c.mkv"))
    look_around(tree)
    assert server.stats()["requests"] == 0


def test_looking_around_a_prefix_only_lists_it(mount, bucket):
    bucket.put_all({f"set/{name}": bytes(100_000) for name in NAMES})
    tree = mount(bucket.uri("set/"))
    look_around(tree)
    listings = tree.stats()
    (tree / "x/y/0.mp4/meta.json").exists()
    # The listings together are smaller than what opening one video fetches.
    assert listings["bytes"] < tree.stats()["bytes"] - listings["bytes"]
    assert listings["requests"] <= 4
