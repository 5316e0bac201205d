"""Fails each allocation in turn. tools/starve.c judges every run, and LeakSanitizer the end."""

import re
import subprocess

import pytest

from harness.hub import REPOSITORY
from harness.media import X264, encode
from harness.network import random_file
from harness.samples import samples

pytest_plugins = ["harness.hub"]

READS = [
    "ls v2.video 000000/gops",
    "cat v2.video pack.json",
    "cat v2.video 000000/gops/3.mp4",
    "cat v1.video 000001/gops/1.mp4",
    "cat v2.video rows/122.png",
    "cat a.mp4 clips/13-27.mp4",
    "cat a.mp4 frames/1@32x32.jpg",
    "cat 0.mp4 clips/0-3.npy",
    "cat a.mp4 meta.json",
    "cat a.mp4 gops.jsonl",
    "cat a.mp4 frames.json",
    "cat b.mkv gops/1.mp4",
    "cat maps.blob 0/b.bin",
    "cat table latest/camera/rows/0.json",
    "cat table latest/mask/rows/2",
    "cat table latest/rows/5,0,2.jsonl",
    "cat v2.video index.html",
    "cat v2.video 000001/%page/timeline@0@.js",
    "cat v2.video %page/card@0@000001.js",
    "keyframes v2.video",
]


@pytest.fixture
def starve(gopfs, tmp_path):
    def run(*args):
        folder = tmp_path / "empty"
        folder.mkdir()
        command = [gopfs.path.parent / "tests" / "starve", *args]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-6000:]
        failed, recovered = map(int, done.stdout.split())
        assert failed > max(recovered, 10)
        runs = re.split(r"^starve: \d+\n", done.stderr, flags=re.MULTILINE)[1:]
        explained = [text for text in runs if re.search("^gopfs: .*memory", text, re.MULTILINE)]
        assert len(explained) >= failed, {text for text in runs if text not in explained}

    return run


@pytest.mark.parametrize("command", READS)
def test_a_read_from_disk(starve, command):
    verb, source, *rest = command.split()
    starve(verb, samples() / source, *rest, "--cache-dir=cache")


@pytest.mark.parametrize("options", ["cache_dir=", "cache_dir=cache,disk_cache=10M"])
def test_a_read_over_http(starve, serve, options):
    starve("cat", serve(samples()).url("v2.video"), "000000/gops/3.mp4", "-o", options)


def test_a_read_from_the_hub(starve, hub, tmp_path):
    random_file(tmp_path / "repository/a.mp4", 140000)
    hub(tmp_path / "repository", quota=10**6)
    starve("cat", REPOSITORY, "a.mp4", "--cache-dir=", "--videos=files")


@pytest.mark.parametrize(
    "command", ["pack 0.mp4 1.mp4", "merge v1.video v2.video", "merge values.blob values.blob"]
)
def test_a_write(starve, command):
    verb, *inputs = command.split()
    starve(verb, "-o", "out", *(samples() / name for name in inputs))


@pytest.mark.parametrize("options", ["--gop=2 --json", "--frames=0-1"])
def test_a_rewrite(starve, tmp_path, options):
    source = encode(tmp_path / "a.mp4", f"{X264} -g 2", frames=4, size="32x32")
    starve("rewrite", "-o", "out", source, *options.split())
