"""Reading through the Python package, judged by ffmpeg and by a mount."""

import gc
import io
import json
import multiprocessing
import os
import pickle
import re
import signal
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import av
import numpy as np
import pytest

from harness import ROOT
from harness.media import X264, encode
from harness.network import noisy_video, wait_for_request
from harness.package import FOLDER, package
from harness.pictures import rgb
from harness.program import PATIENCE, environment
from harness.tables import History, small_videos

pytest_plugins = ["harness.network"]


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return encode(tmp_path_factory.mktemp("videos") / "a.mp4")


@pytest.fixture(scope="module")
def frames(video):
    return rgb(video, 128, 96)


@pytest.fixture(scope="module")
def pack(gopfs, video):
    return gopfs.pack(video.with_name("a.video"), video, video)


def python(code, *arguments, **options):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    env = environment({"PYTHONPATH": FOLDER})
    return subprocess.Popen(command, env=env, text=True, stdout=subprocess.PIPE, **options)


def test_listings_and_bytes_equal_a_mounts(mount, pack):
    mounted = mount(pack)
    with package.open(pack, memory="64M", no_sign_request=True, ca_file=None) as tree:
        for path in ["", "000001", "000001/gops", "rows"]:
            assert sorted(tree.listdir(path)) == sorted(os.listdir(mounted / path))
        for path in ["pack.json", "000001/gops/2.mp4", "rows/95.png", "0/clips/1s-2s.mp4"]:
            assert tree.read(path) == (mounted / path).read_bytes()


def test_arrays_are_ffmpegs_and_writable(pack, frames):
    tree = package.open(pack)
    batch = tree.array("rows/5,100,31.npy")
    assert np.array_equal(batch, frames[[5, 10, 31]])
    assert batch.flags.writeable and batch.flags.c_contiguous
    batch[:] = 0
    assert np.array_equal(tree.array("rows/5,100,31.npy"), frames[[5, 10, 31]])
    assert tree.array("rows/5.rgb48.npy").dtype == np.uint16
    many = tree.arrays(f"{n % 2}/frames/{n}.npy" for n in range(89, -1, -1))
    assert np.array_equal(many, frames[::-1])
    assert tree.arrays([]) == []


def test_an_array_is_decoded_in_place(video):
    tree = package.open(video)
    tracemalloc.start()
    size = tree.array("clips/0-@320x240.npy").nbytes
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert size < peak < 1.1 * size
    assert json.loads(tree.read(".gopfs/stats.json"))["memory"] < size


@pytest.mark.parametrize("version", [(1, 0), (2, 0)])
def test_a_sources_own_arrays(tmp_path, version):
    labels = np.asfortranarray(np.arange(12.0).reshape(3, 4))
    for name, array in [("labels", labels), ("objects", np.array([{}]))]:
        with (tmp_path / f"{name}.npy").open("wb") as out:
            np.lib.format.write_array(out, array, version)
    (tmp_path / "short.npy").write_bytes((tmp_path / "labels.npy").read_bytes()[:-1])
    (tmp_path / "empty.npy").touch()
    tree = package.open(tmp_path)
    assert np.array_equal(tree.array("labels.npy"), labels)
    for name in ["objects.npy", "short.npy", "empty.npy"]:
        with pytest.raises(OSError, match=name):
            tree.array(name)


def test_a_file_serves_pyav_and_outlives_its_tree(video):
    with package.open(video) as tree:
        file, whole = tree.open("clips/25-30.mp4"), tree.open("video.mp4")
    with pytest.raises(OSError, match="closed"):
        tree.read("meta.json")
    with av.open(file) as container:
        assert len(list(container.decode(video=0))) == 5
    data = video.read_bytes()
    assert whole.seek(-10, io.SEEK_END) == len(data) - 10
    assert (whole.read(), whole.read(1)) == (data[-10:], b"")
    whole.seek(7)
    assert (whole.read(3), whole.tell()) == (data[7:10], 10)
    whole.close()
    with pytest.raises(ValueError, match="closed"):
        whole.read()


def test_a_tree_and_its_files_may_be_collected_together(video):
    descriptors = len(os.listdir("/proc/self/fd"))
    for _ in range(20):
        cycle = [tree := package.open(video), tree.open("gops/0.mp4")]
        cycle.append(cycle)
    del cycle, tree
    gc.collect()
    assert len(os.listdir("/proc/self/fd")) <= descriptors


def test_a_name_need_not_be_utf8(tmp_path):
    name = os.fsdecode(b"caf\xe9.txt")
    (tmp_path / name).write_text("here")
    tree = package.open(tmp_path)
    assert name in tree.listdir()
    assert tree.read(name) == b"here"


@pytest.mark.parametrize(
    ("method", "path", "kind", "cause"),
    [
        ("array", "a.mp4/frames/90.npy", FileNotFoundError, "90"),
        ("array", "a.mp4/frames/1.png", OSError, ".npy"),
        ("read", "a.mp4/gops", IsADirectoryError, "directory"),
        ("open", "a.mp4", IsADirectoryError, "directory"),
        ("listdir", "a.mp4/meta.json", NotADirectoryError, "directory"),
        ("read", "bad.mp4/gops/0.mp4", OSError, "bad.mp4"),
    ],
)
def test_an_error_has_its_kind_path_and_cause(tmp_path, video, method, path, kind, cause):
    (tmp_path / "a.mp4").symlink_to(video)
    (tmp_path / "bad.mp4").write_bytes(video.read_bytes()[:2000])
    with pytest.raises(OSError) as caught:
        getattr(package.open(tmp_path), method)(path)
    assert (type(caught.value), caught.value.filename) == (kind, path)
    assert cause in caught.value.strerror


def test_errors_of_opening_and_of_several_arrays(tmp_path, video, faulty):
    with pytest.raises(FileNotFoundError, match=r"none\.mp4"):
        package.open(tmp_path / "none.mp4")
    with pytest.raises(OSError, match="unknown option 'memroy'"):
        package.open(video, memroy="1G")
    with pytest.raises(OSError, match="null byte"):
        package.open(video).read("meta.json\0")
    with pytest.raises(FileNotFoundError, match="frames/90"):
        package.open(video).arrays(["frames/1.npy", "frames/90.npy", "frames/91.npy"])
    with pytest.raises(TimeoutError) as caught:
        package.open(faulty(faults=["stall"]).url("a.mp4") + "?token=hush", timeout="100ms")
    assert "hush" not in repr(caught.value) + str(caught.value)


def test_other_threads_run_while_a_call_waits(faulty):
    server = faulty()
    tree = package.open(server.url("a.mp4"), timeout=2)
    server.set(script=["stall"])
    with ThreadPoolExecutor(1) as pool:
        stalled = pool.submit(tree.read, "gops/30.mp4")
        wait_for_request(server, "stall")
        assert tree.array("frames/200.npy").shape == (96, 128, 3)
        assert not stalled.done()


INTERRUPTED = """
import signal, sys, gopfs
signal.signal(signal.SIGINT, signal.default_int_handler)
url, call = sys.argv[1:]
tree = gopfs.open(url, timeout=1000)
print(flush=True)
input()
try:
    eval(compile(call, "call", "eval"))
except KeyboardInterrupt:
    print("interrupted", flush=True)
input()
print(tree.array("frames/120.npy").shape)
"""


@pytest.mark.parametrize(
    "call",
    [
        "tree.array('frames/120.npy')",
        "setattr(tree, '_frames_are_quick', True) or tree.array('frames/120.npy')",
        "tree.arrays(['frames/120.npy', 'frames/220.npy'])",
        "tree.open('gops/30.mp4').read(9)",
        "gopfs.open(url, timeout=1000)",
        "gopfs.pack(url, 'out.video', timeout=1000)",
    ],
)
def test_ctrl_c_ends_a_call_and_spoils_nothing(faulty, tmp_path, call):
    server = faulty()
    with python(
        INTERRUPTED, server.url("a.mp4"), call, stdin=subprocess.PIPE, cwd=tmp_path
    ) as child:
        child.stdout.readline()
        server.set(faults=["stall"])
        print(file=child.stdin, flush=True)
        wait_for_request(server, "stall")
        child.send_signal(signal.SIGINT)
        assert child.stdout.readline() == "interrupted\n"
        server.set(faults=[None])
        assert child.communicate("\n", PATIENCE)[0] == "(96, 128, 3)\n"
    assert child.returncode == 0
    assert not (tmp_path / "out.video").exists()


def test_a_frame_that_is_slower_than_expected_comes_all_the_same(faulty):
    server = faulty()
    tree = package.open(server.url("a.mp4"))
    tree.read("meta.json")
    server.set(delay=0.6)
    tree._frames_are_quick = True  # A server stands in for a slow disk or a long GOP.
    assert np.array_equal(tree.array("frames/120.npy"), rgb(noisy_video(), 128, 96)[120])
    assert not tree._frames_are_quick


UNCHANGED = """
import ctypes, importlib, os, resource, sys

def state():
    lines = open("/proc/self/status")
    masks = [line.split()[1] for line in lines if line.startswith(("SigIgn", "SigCgt"))]
    # The C library takes signals 32 and 33 for itself when it starts a thread.
    signals = [int(mask, 16) & ~(3 << 31) for mask in masks]
    return signals, resource.getrlimit(resource.RLIMIT_NOFILE), dict(os.environ)

import numpy
before = state()
modules = {name: importlib.import_module(name) for name in sys.argv[1].split()}
for video in sys.argv[2:]:
    ours = modules["gopfs"].open(video).array("clips/0-.npy")
    with modules["av"].open(video) as container:
        assert len(ours) == len(list(container.decode(video=0)))
assert state() == before
library = os.path.dirname(modules["gopfs"].__file__) + "/libgopfs.so"
print(ctypes.CDLL(library).av_log_get_level())
"""


@pytest.mark.parametrize("order", ["gopfs av", "av gopfs"])
def test_the_process_is_left_as_it_was_and_nothing_is_printed(corpus, order):
    videos = [path for path in corpus.iterdir() if path.stem.startswith(("av1", "h264_open"))]
    assert len(videos) >= 2
    with python(UNCHANGED, order, *videos, stderr=subprocess.PIPE) as child:
        default_level = "32\n"
        assert child.communicate(timeout=PATIENCE) == (default_level, "")


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fork_reads_while_its_parent_is_reading(faulty):
    right = rgb(noisy_video(), 128, 96)
    tree = package.open(faulty().url("a.mp4"), memory="2M")
    paths = [f"frames/{n}.npy" for n in range(0, 240, 17)]
    done = threading.Event()

    def read_on():
        while not done.is_set():
            assert np.array_equal(tree.arrays(paths), right[::17])

    def check():
        assert np.array_equal(tree.array("frames/7.npy"), right[7])
        assert np.array_equal(tree.arrays(paths), right[::17])

    check()
    with ThreadPoolExecutor(1) as pool:
        reader = pool.submit(read_on)
        try:
            for _ in range(6):
                child = multiprocessing.get_context("fork").Process(target=check, daemon=True)
                child.start()
                child.join(PATIENCE)
                assert child.exitcode == 0
        finally:
            done.set()
        reader.result()


def test_a_pickle_has_no_secret_and_yet_serves_spawned_workers(faulty, tmp_path, monkeypatch):
    server = faulty()
    (tmp_path / "headers").write_text("X-Token: hush-header\n")
    monkeypatch.chdir(tmp_path)
    url = server.url("a.mp4").replace("//", "//me:hush-password@") + "?key=hush-query"
    tree = package.open(url, header_file="headers")
    monkeypatch.chdir("/")
    assert b"hush" not in pickle.dumps(tree)
    assert "hush" not in repr(tree)
    server.set(needs={"X-Token": "hush-header", "Authorization": "Basic"})
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as workers:
        frame = workers.submit(package.Tree.array, tree, "frames/99.npy").result()
    assert np.array_equal(frame, rgb(noisy_video(), 128, 96)[99])
    assert all("hush-query" in request["target"] for request in server.requests())

    (tmp_path / "tree").write_bytes(pickle.dumps(tree))
    code = "import pickle, sys; pickle.load(open(sys.argv[1], 'rb'))"
    with python(code, tmp_path / "tree", stderr=subprocess.PIPE) as stranger:
        assert "PermissionError" in stranger.communicate(timeout=PATIENCE)[1]


@pytest.mark.parametrize("inside", [False, True])
def test_a_pickle_keeps_its_snapshot(tmp_path, monkeypatch, inside):
    history = History(tmp_path, small_videos(tmp_path), columns=["mask"]).play(1)
    monkeypatch.chdir(history.path.parent)
    source, table = (".", history.path.name) if inside else (history.path.name, ".")
    tree = package.open(source)
    before = tree.read(f"{table}/latest/snapshot.json")
    history.append()
    assert package.open(source).read(f"{table}/latest/snapshot.json") != before
    monkeypatch.chdir("/")
    copy = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(tree))))
    assert copy.read(f"{table}/latest/snapshot.json") == before
    assert copy.listdir(f"{table}/snapshots") == ["1", "2"]


def test_workers_that_start_together_fetch_a_moov_once(serve, tmp_path):
    video = encode(tmp_path / "long.mp4", f"{X264}:keyint=20", frames=20000, size="16x16")
    moov = video.stat().st_size - video.read_bytes().rindex(b"moov")
    server = serve(tmp_path, delay_ms=300)
    code = (
        "import gopfs, sys; print(flush=True); input(); gopfs.open(sys.argv[1]).read('meta.json')"
    )
    workers = [python(code, server.url(video.name), stdin=subprocess.PIPE) for _ in range(4)]
    for worker in workers:
        worker.stdout.readline()
    for worker in workers:
        print(file=worker.stdin, flush=True)
    for worker in workers:
        worker.communicate(timeout=PATIENCE)
        assert worker.returncode == 0
    assert moov < server.stats()["body_bytes"] < 2 * moov


def test_the_dataset_reads_a_batch_of_any_size(pack, frames, monkeypatch):
    rows = package.Rows(package.open(pack.parent), directory="a.video/rows")
    assert len(rows) == 180
    assert np.array_equal(rows[np.int64(95)], frames[5])
    with pytest.raises(IndexError):
        rows[180]
    for count in (1, 32, 700):
        indexes = np.random.default_rng(count).integers(180, size=count)
        assert np.array_equal(rows.__getitems__(indexes), frames[indexes % 90])

    some = pickle.loads(pickle.dumps(package.Rows(package.open(pack), "@8x6", ids=[7, 100])))
    asked = []
    array = some.tree.array
    monkeypatch.setattr(some.tree, "array", lambda path: asked.append(path) or array(path))
    assert some.__getitems__([1, 0]).shape == (2, 6, 8, 3)
    assert asked == ["rows/100,7@8x6.npy"]


def test_a_warning_goes_to_the_logger(tmp_path, caplog):
    (tmp_path / "table/snapshot").mkdir(parents=True)
    (tmp_path / "table/schema").mkdir()
    (tmp_path / "table/schema/schema-0").write_text("no JSON")
    assert "schema" in package.open(tmp_path).listdir("table")
    assert [(record.name, record.levelname) for record in caplog.records] == [("gopfs", "WARNING")]


def test_the_manuals_examples_run(pack, tmp_path, monkeypatch):
    (tmp_path / "episodes.video").symlink_to(pack)
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    for code in examples:
        if "import torch" not in code:
            exec(code, {})
    assert len(package.Rows(package.open("short-gops.video"))) == 270
