"""Many threads use a mount at random, under the least memory, and always see `gopfs cat`."""

import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import EXHAUSTIVE
from harness.samples import samples

pytestmark = pytest.mark.concurrent

THREADS, STEPS = 16, 2000 if EXHAUSTIVE else 60
# Braces stand for any zero padding. Each padding is a new file to the kernel.
IN_A_VIDEO = [
    *("gops/{}0.mp4", "gops/{}1.mp4", "gops/{}7.mp4", "clips/{}13-47.mp4", "clips/{}28-33.npy"),
    *("frames/{}18.png", "frames/{}19.npy", "frames/{}95.jpg", "frames/{}20@40x30.npy"),
    *("video.mp4", "gops.jsonl", "frames.json"),
]
FILES = [
    *(f"v2.video/000000/{name}" for name in IN_A_VIDEO),
    *("v2.video/rows/{}125.png", "v2.video/rows/{}7.json"),
    *("v1.video/000001/gops/{}1.mp4", "a.mp4/clips/{}55-.mp4", "b.mkv/gops/{}1.mp4"),
    *("values.blob/{}0.bin", "values.blob/{}2.bin", "maps.blob/{}0/b.bin"),
]
# HTTP can't list, so has no tables. Two of the JSON files name their source.
LOCAL_FILES = [
    *("table/latest/camera/rows/{}0.npy", "table/snapshots/2/camera/rows/{}5.png"),
    *("table/latest/camera/rows/{}1.json", "table/latest/mask/rows/{}2"),
    *("a.mp4/meta.json", "v2.video/pack.json"),
]
ABSENT = ["a.mp4/gops/{}12.mp4", "v2.video/rows/{}150.png", "values.blob/{}1.bin"]


@pytest.fixture(scope="module")
def cat(gopfs):
    """What `gopfs cat` gives for each name, from the disk and with plenty of memory."""
    folder, known = samples(), {}

    def contents(names):
        for name in names:
            if name not in known:
                known[name] = gopfs.cat(folder, name.format(""), "--cache-dir=")
        return {name: known[name] for name in names}

    return contents


def spelled(name, pick):
    return name.format("0" * pick.randrange(100))


def read_at_random(path, right, pick):
    with path.open("rb", buffering=0) as file:
        for _ in range(pick.randint(1, 3)):
            offset, size = pick.randint(0, len(right)), pick.choice([1, 5000, 300_000])
            assert os.pread(file.fileno(), size, offset) == right[offset : offset + size], path
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def act(mounted, model, seed):
    """Return the paths that it found."""
    pick, found = random.Random(seed), set()
    for _ in range(STEPS):
        # The last is read. The others crowd the kernel's inodes, so that it has to forget some.
        for name in pick.choices(list(model), k=4):
            path = mounted / spelled(name, pick)
            assert path.stat().st_size == len(model[name]), path
            found.add(path)
        read_at_random(path, model[name], pick)
        with pytest.raises(FileNotFoundError):
            (mounted / spelled(pick.choice(ABSENT), pick)).stat()
    return found


@pytest.mark.parametrize("remote", [False, True], ids=["local", "http"])
def test_lookups_reads_and_forgets_always_equal_cat(cat, mount, serve, tmp_path, remote):
    model, source = cat(FILES if remote else FILES + LOCAL_FILES), [samples()]
    if remote:
        server, source = serve(samples()), [None, "--list", tmp_path / "list"]
        tops = {name.split("/")[0] for name in FILES}
        source[-1].write_text("".join(f"{server.url(top)}\n" for top in sorted(tops)))
    mounted = mount(*source, memory="1M")
    with ThreadPoolExecutor(THREADS) as pool:
        found = set().union(*pool.map(lambda seed: act(mounted, model, seed), range(THREADS)))
    assert mounted.stats()["nodes"] < len(found) / 2, "too little was forgotten"
    assert not mounted.log
