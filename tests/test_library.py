"""What gopfs.h promises: errors, cancelling each kind of wait, and fork."""

import errno
import os
import random
import resource
import select
import shutil
import signal
import socket
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness.library import BAD_USAGE, FAILED, NO_SUCH_NAME, Request, Tree, run
from harness.network import noisy_video, random_file, wait_for_request
from harness.packs import read_pack
from harness.program import PATIENCE
from harness.samples import samples

pytest_plugins = ["harness.network"]

FOR_EVER = "timeout=1000"


def failure(function, *args, **options):
    with pytest.raises(OSError) as caught:
        function(*args, **options)
    return caught.value


def test_reads_and_listings_equal_a_mounts(mount):
    source = samples() / "v2.video"
    mounted = mount(source)
    with Tree(source) as tree:
        for path in "pack.json", "000000/gops/3.mp4", "rows/122.npy":
            whole = (mounted / path).read_bytes()
            assert tree.read(path) == whole
            assert tree.read(path, size=10, offset=len(whole) - 3) == whole[-3:]
            assert tree.read(path, offset=len(whole) + 1) == b""
        entries = tree.list("000000/gops")
        assert [name for name, _ in entries] == os.listdir(mounted / "000000/gops")
        assert tree.list("000000/gops", entries[4][1]) == entries[5:]


def test_errors_have_a_kind_an_errno_and_a_cause(tmp_path):
    with Tree(samples() / "a.mp4") as tree:
        failures = [
            failure(tree.read, "frames/900.npy"),
            failure(tree.read, "gops"),
            failure(tree.read, "meta.json", offset=-1),
            failure(Tree, tmp_path / "absent.mp4"),
            failure(Tree, samples() / "a.mp4", "memory=lots"),
            failure(Tree, samples() / "a.mp4", "colour=red"),
        ]
    assert [(each.kind, each.errno) for each in failures] == [
        (NO_SUCH_NAME, errno.ENOENT),
        (FAILED, errno.EISDIR),
        (BAD_USAGE, errno.EINVAL),
        (FAILED, errno.ENOENT),
        (BAD_USAGE, errno.EINVAL),
        (BAD_USAGE, errno.EINVAL),
    ]
    causes = ["120 frames", "gops", "offset", "absent.mp4", "lots", "colour"]
    assert all(cause in each.strerror for cause, each in zip(causes, failures, strict=True))


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("[]", "JSON object"),
        ({"command": "dance"}, "dance"),
        ({"command": "merge", "ouput": "a.video"}, "ouput"),
        ({"command": "merge", "inputs": "a.video", "output": "b.video"}, "inputs"),
        ({"command": "merge", "inputs": [], "output": "b.video"}, ""),
        ({"command": "merge", "inputs": ["a\0"], "output": "b.video"}, "zero byte"),
        ({"command": "inspect", "source": "a.mp4", "options": ["timeout=0"]}, "timeout"),
        *(({"command": name}, "") for name in ("inspect", "keyframes", "verify", "pack")),
        *(({"command": name}, "") for name in ("merge", "rewrite", "compact")),
    ],
    ids=str,
)
def test_a_wrong_command_is_bad_usage(command, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed = failure(run, command)
    assert failed.kind == BAD_USAGE and cause in failed.strerror
    assert os.listdir() == []


def test_a_command_takes_a_name_that_is_no_utf8(tmp_path):
    shutil.copy(samples() / "a.mp4", os.fsencode(tmp_path) + b"/caf\xe9.mp4")
    out = tmp_path / "a.video"
    run({"command": "pack", "inputs": [f"{tmp_path}/caf\0e9.mp4"], "output": out})
    assert read_pack(out).videos == [(samples() / "a.mp4").read_bytes()]


def test_refusing_an_event_ends_the_command():
    seen = []
    command = {"command": "inspect", "source": samples() / "v1.video"}
    assert len(run(command)) > 1
    assert failure(run, command, wanted=seen.append).errno == errno.ECANCELED
    assert len(seen) == 1


def test_the_process_is_left_as_it_was(faulty):
    def state():
        lines = Path("/proc/self/status").read_text().splitlines()
        masks = [line.split() for line in lines if line.startswith(("SigBlk", "SigIgn", "SigCgt"))]
        # The C library takes signals 32 and 33 for itself when it starts a thread.
        signals = [int(mask, 16) & ~(3 << 31) for _, mask in masks]
        return signals, resource.getrlimit(resource.RLIMIT_NOFILE), dict(os.environ)

    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (1000, limits[1]))
    try:
        before = state()
        with Tree(faulty().url("a.mp4")) as tree:
            assert tree.read("frames/100.jpg")
            assert state() == before
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def cancelled(call, waiting):
    """Runs call(request), and cancels its parent once `waiting()` has returned."""
    parent = Request()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(failure, call, Request(parent))
        waiting()
        time.sleep(0.1)
        assert not running.done(), running.result()
        parent.cancel()
        return running.result(PATIENCE).errno == errno.ECANCELED


@pytest.mark.parametrize(
    "fault", ["stall", "stall in body", {"status": 503, "headers": {"Retry-After": 300}}], ids=str
)
@pytest.mark.parametrize("path", ["gops/30.mp4", "frames/121.npy", "video.mp4"])
def test_cancelling_a_wait_for_a_server_spoils_nothing(gopfs, faulty, fault, path):
    server = faulty()
    with Tree(server.url("a.mp4"), FOR_EVER) as tree:
        server.set(faults=[fault])
        assert cancelled(lambda request: tree.read(path, request), lambda: wait_for_request(server))
        server.set()
        assert tree.read(path, size=1 << 24) == gopfs.cat(noisy_video(), path)


def test_cancelling_the_opening_of_a_video_is_not_remembered(gopfs, faulty, tmp_path):
    server = faulty()
    (tmp_path / "list").write_text(server.url("a.mp4"))
    for step in range(2):
        with Tree(tmp_path / "list", "list", "cache_dir=", FOR_EVER) as tree:
            server.set(script=[None] * step, faults=["stall"])
            assert cancelled(
                lambda request: tree.read("a.mp4/meta.json", request),
                lambda: wait_for_request(server, "stall"),
            )
            server.set()
            assert tree.read("a.mp4/gops/7.mp4") == gopfs.cat(noisy_video(), "gops/7.mp4")


def test_cancelling_a_connection_that_is_never_answered():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url, peers = f"https://127.0.0.1:{silent.getsockname()[1]}/a.mp4", []
        assert cancelled(
            lambda request: Tree(url, FOR_EVER, request=request),
            lambda: peers.append(silent.accept()[0]),
        )
        peers[0].close()


def test_cancelling_a_credential_process(faulty, tmp_path, monkeypatch):
    started = tmp_path / "started"
    os.mkfifo(started)
    command = f"sh -c 'echo $$ > {started}; exec sleep 1000'"
    (tmp_path / "config").write_text(f"[default]\ncredential_process = {command}\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_ENDPOINT_URL", faulty().base)
    children = []
    assert cancelled(
        lambda request: Tree("s3://bucket/a.mp4", FOR_EVER, request=request),
        lambda: children.append(os.pidfd_open(int(started.read_text()))),
    )
    assert select.select(children, [], [], PATIENCE)[0], "the process goes on"
    os.close(children[0])


@pytest.mark.parametrize("what", ["list", "header_file"])
def test_cancelling_a_file_that_comes_through_a_pipe(what):
    source, sink = os.pipe()
    pipe = f"/dev/fd/{source}"
    arguments = (pipe, "list") if what == "list" else (noisy_video(), f"header_file={pipe}")
    assert cancelled(
        lambda request: Tree(*arguments, FOR_EVER, request=request),
        lambda: os.write(sink, b"a: b\n"),
    )
    os.close(source)
    os.close(sink)


@pytest.mark.parametrize("leaver", [0, 1], ids=["the loader", "the waiter"])
@pytest.mark.parametrize("path", ["gops/30.mp4", "frames/121.png"])
def test_cancelling_one_of_two_readers_does_not_fail_the_other(gopfs, faulty, leaver, path):
    server = faulty()
    with Tree(server.url("a.mp4"), FOR_EVER) as tree, ThreadPoolExecutor(2) as pool:
        requests = Request(), Request()
        server.set(faults=["stall"])
        reads = [pool.submit(tree.read, path, requests[0])]
        wait_for_request(server)
        reads.append(pool.submit(tree.read, path, requests[1]))
        time.sleep(0.1)
        requests[leaver].cancel()
        assert reads[leaver].exception(PATIENCE).errno == errno.ECANCELED
        server.set()
        assert reads[1 - leaver].result(PATIENCE) == gopfs.cat(noisy_video(), path)


def in_child(check):
    """Whether `check` passes in a fork of this process."""
    child = os.fork()
    if child == 0:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(PATIENCE)
            check()
            os._exit(0)
        except BaseException:
            traceback.print_exc()
        os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def test_children_forked_during_reads_read_rightly_and_so_does_the_parent(faulty):
    paths = [f"gops/{n}.mp4" for n in range(60)] + [f"frames/{n}.npy" for n in range(0, 240, 3)]
    with Tree(noisy_video()) as local:
        right = {path: local.read(path, size=1 << 18) for path in paths}
    done = threading.Event()

    def read_some(seed, count=20):
        for path in random.Random(seed).sample(paths, count):
            assert tree.read(path, size=1 << 18) == right[path]

    def read_on(seed):
        while not done.is_set():
            read_some(seed := seed + 4)

    with Tree(faulty().url("a.mp4"), "memory=2M") as tree, ThreadPoolExecutor(4) as pool:
        readers = [pool.submit(read_on, seed) for seed in range(4)]
        try:
            for seed in range(12):
                assert in_child(lambda seed=seed: (read_some(seed), tree.__exit__()))
        finally:
            done.set()
        for reader in readers:
            reader.result()


def test_a_child_does_not_wait_for_a_load_of_its_parents(gopfs, faulty):
    server, right = faulty(), gopfs.cat(noisy_video(), "frames/121.npy")
    with Tree(server.url("a.mp4"), FOR_EVER) as tree, ThreadPoolExecutor(1) as pool:
        request = Request()
        server.set(script=["stall"])
        pool.submit(tree.read, "frames/121.npy", request)
        wait_for_request(server)

        def check():
            assert tree.read("frames/121.npy") == right

        assert in_child(check)
        request.cancel()


def test_a_child_keeps_the_version_of_its_source(faulty):
    server = faulty()
    with Tree(server.url("a.mp4")) as tree:
        random_file(server.root / "a.mp4", noisy_video().stat().st_size)

        def check():
            assert failure(tree.read, "gops/30.mp4").errno == errno.ESTALE

        assert in_child(check)
