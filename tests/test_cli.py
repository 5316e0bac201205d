"""Usage, exit statuses and error lines, and ls and cat against a mount."""

import json
import os
import re
import subprocess

import pytest

from harness.media import encode
from harness.packs import changed, read_pack
from harness.program import is_mounted


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return encode(tmp_path_factory.mktemp("cli") / "a.mp4", frames=50)


@pytest.fixture(scope="module")
def pack(gopfs, video):
    return gopfs.pack(video.with_name("a.video"), video, encode(video.with_name("b.mov"), frames=9))


def only_line(done):
    assert not done.stdout
    assert re.fullmatch(r"gopfs: [^\n]+: [^\n]+\n", done.stderr), done.stderr
    return done.stderr


def test_every_command_has_help(gopfs):
    names = re.findall(r"^  (\w+) ", gopfs("--help").stdout, re.MULTILINE)
    assert {"mount", "ls", "cat", "inspect", "keyframes", "verify", "pack"} <= set(names)
    for name in names:
        text = gopfs(name, "--help").stdout
        assert text.startswith(f"Usage: gopfs {name} ")
        assert "--memory SIZE" in text
        assert gopfs("help", name).stdout == text


def test_version_and_no_command(gopfs):
    assert re.fullmatch(r"gopfs \d+\.\d+\.\d+\n", gopfs("--version").stdout)
    assert gopfs(status=2).stderr.startswith("Usage: gopfs COMMAND")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("mont a b", "mont: no such command"),
        ("ls", "too few arguments"),
        ("cat a", "too few arguments"),
        ("mount a", "too few arguments"),
        ("ls a b c", "too many arguments"),
        ("cat --list l a b", "too many arguments"),
        ("ls --list=", "source is empty"),
        ("ls a --bogus", "--bogus is unknown"),
        ("ls a -lz", "-z is unknown"),
        ("ls a --long=1", "--long takes no value"),
        ("ls a --memory", "--memory needs a value"),
        ("ls a -o memory", "memory needs a value"),
        ("ls a -o memory=lots", "not 'lots'"),
        ("ls a -o memory=512", "at least 1M"),
        ("ls a --timeout 0", "above 0"),
        ("ls a -o disk_cache=-1", "not '-1'"),
        ("ls a -o allow_other", "unknown option 'allow_other'"),
        ("mount a b -o memroy=1G", "memroy"),
    ],
)
def test_wrong_usage_exits_2(gopfs, words, cause):
    assert cause in only_line(gopfs(*words.split(), status=2))


@pytest.mark.parametrize(
    "words", ["-o memory=3M,timeout=5s", "--memory 3M", "-omemory=1G --scan_limit=1G --memory=3MiB"]
)
def test_an_option_has_several_spellings(gopfs, video, words):
    stats = json.loads(gopfs.cat(video, ".gopfs/stats.json", *words.split()))
    assert stats["memory_budget"] == 3 << 20


def test_a_backslash_protects_a_comma(gopfs, video, tmp_path):
    gopfs("ls", video, "-o", r"log=~/a\,b,memory=9M", env={"HOME": tmp_path})
    assert os.listdir(tmp_path) == ["a,b"]


BAD_SOURCES = {
    "missing.video": (None, "No such file"),
    "empty.video": (lambda pack, video: b"", "empty"),
    "empty.mp4": (lambda pack, video: b"", "empty"),
    "cut.video": (lambda pack, video: pack[:-10], "pack"),
    "cut.mp4": (lambda pack, video: video[: len(video) // 2], "moov|truncated"),
    "text.video": (lambda pack, video: b"hello\n" * 50, "pack"),
    "text.mp4": (lambda pack, video: b"hello\n" * 50, "not a video"),
    "notes.txt": (lambda pack, video: b"hi", "not a video"),
}


@pytest.mark.parametrize("name", BAD_SOURCES)
def test_a_bad_source_gives_one_line(gopfs, pack, video, tmp_path, name):
    make, cause = BAD_SOURCES[name]
    source, point = tmp_path / name, tmp_path / "mnt"
    point.mkdir()
    if make:
        source.write_bytes(make(pack.read_bytes(), video.read_bytes()))
    for words in (["ls", source], ["cat", source, "meta.json"], ["mount", source, point]):
        line = only_line(gopfs(*words, status=1))
        assert line.count(str(source)) == 1
        assert re.search(cause, line.removeprefix(f"gopfs: {source}: "))
    assert not is_mounted(point)


def test_a_damaged_index_fails_its_video_alone(gopfs, mount, pack, video, tmp_path):
    parts = read_pack(pack)
    parts.indexes[0] = changed(parts.indexes[0], -3)
    bad = parts.write(tmp_path / "bad.video")
    line = only_line(gopfs("cat", bad, "000000/gops/0.mp4", status=1))
    assert line.startswith(f"gopfs: {bad}: video 0: gops/0.mp4: ")
    assert "index" in line
    mnt = mount(bad)
    with pytest.raises(OSError, match="Input/output"):
        (mnt / "000000/gops/0.mp4").read_bytes()
    assert mnt.log == line
    assert "index" in mnt.json("000000/meta.json")["error"]
    assert (mnt / "000000/video.mp4").read_bytes() == video.read_bytes()
    assert (mnt / "000001/gops/0.mp4").read_bytes() == gopfs.cat(pack, "1/gops/0.mp4")


def test_a_bad_mount_point_gives_one_line(gopfs, video, tmp_path):
    assert "does not exist" in only_line(gopfs("mount", video, tmp_path / "no", status=1))
    assert "not a directory" in only_line(gopfs("mount", video, video, status=1))
    assert "hide its own source" in only_line(gopfs("mount", video, video.parent, status=1))


def test_without_the_fuse_device_mount_says_so_and_cat_works(gopfs, video, tmp_path):
    def run(*words):
        private = ["unshare", "-m" if os.geteuid() == 0 else "-rm"]
        script = ["sh", "-c", 'mount -t tmpfs none /dev && exec "$@"', "sh"]
        command = [*private, *script, gopfs.path, *words]
        return subprocess.run(command, capture_output=True, text=True)

    done = run("mount", video, tmp_path)
    assert done.returncode == 1
    assert only_line(done).startswith("gopfs: /dev/fuse: No such file")
    assert json.loads(run("cat", video, "meta.json").stdout)["frames"] == 50


def test_a_source_is_known_by_its_content(gopfs, pack, video, tmp_path):
    for original, name, entry in [
        (pack, "x", "rows"),
        (pack, "x.mp4", "rows"),
        (video, "y", "gops"),
    ]:
        (tmp_path / name).write_bytes(original.read_bytes())
        assert entry in gopfs("ls", tmp_path / name).stdout.split()


def test_ls_and_cat_show_what_a_mount_does(gopfs, mount, pack):
    mnt = mount(pack)
    files = 0
    for folder, folders, names in os.walk(mnt):
        path = os.path.relpath(folder, mnt)
        expected = [["d", "0", name] for name in folders]
        for name in names:
            content = (mnt / path / name).read_bytes()
            expected.append(["-", str(len(content)), name])
            assert (
                name in ("heat.jsonl", "stats.json") or gopfs.cat(pack, f"{path}/{name}") == content
            )
            files += 1
        assert gopfs("ls", pack, path).stdout.splitlines() == os.listdir(folder)
        listed = [line.split() for line in gopfs("ls", "-l", pack, path).stdout.splitlines()]
        assert sorted(listed) == sorted(expected)
    assert files == 17


def test_paths_resolve_as_in_a_shell(gopfs, pack, video):
    assert gopfs.cat(pack, "/rows/..//0/./gops/../video.mp4") == video.read_bytes()
    assert gopfs("ls", pack, "pack.json").stdout == "pack.json\n"
    for path, cause in [
        ("rows", "Is a directory"),
        ("pack.json/", "Not a directory"),
        ("2/meta.json", "has 2 videos"),
        ("0/frames/50.png", "has 50 frames"),
        ("0/video.mov", "the video is video.mp4"),
        ("a\nb", r"a\x0ab: No such file"),
    ]:
        assert cause in only_line(gopfs("cat", pack, path, status=1))


@pytest.mark.parametrize("words", [["ls"], ["cat", "meta.json"], ["cat", "frames/0.npy"]])
def test_a_failing_stdout_is_an_error(gopfs, video, words):
    with open("/dev/full", "wb") as full:
        done = gopfs(words[0], video, *words[1:], stdout=full, status=1)
    assert only_line(done) == "gopfs: standard output: No space left on device\n"
