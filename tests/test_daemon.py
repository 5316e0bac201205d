"""The mount as a process: starting, ending, deadlines, and what it lets the kernel keep."""

import errno
import json
import os
import select
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness.media import encode
from harness.program import PATIENCE, is_mounted, unmount

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
NOBODY = 65534


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return encode(tmp_path_factory.mktemp("daemon") / "a.mp4", frames=50)


@pytest.fixture
def point():
    """A mount point in a folder that any user may enter."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "mount point").resolve()
        path.mkdir()
        path.parent.chmod(0o755)
        yield path
        unmount(path)


@pytest.fixture
def remote(mount, server, video, tmp_path):
    """remote(**options) mounts a list of URLs: a.mp4, b.mp4, large.bin and small.bin."""
    for name in ("a.mp4", "b.mp4"):
        shutil.copy(video, tmp_path / name)
    (tmp_path / "large.bin").write_bytes(os.urandom(1 << 20))
    (tmp_path / "small.bin").write_bytes(os.urandom(3000))
    names = ["a.mp4", "b.mp4", "large.bin", "small.bin"]
    (tmp_path / "list").write_text("\n".join(map(server.url, names)))
    return lambda **options: mount(None, "--list", tmp_path / "list", **options)


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@contextmanager
def stalled(server):
    server.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, server.process.pid, os.WSTOPPED)
    try:
        yield
    finally:
        server.process.send_signal(signal.SIGCONT)


@contextmanager
def daemon_of(point):
    """Gives the id of the daemon at `point`, which must have ended after the block."""
    pid = json.loads((point / ".gopfs/stats.json").read_bytes())["pid"]
    handle = os.pidfd_open(pid)
    yield pid
    assert select.select([handle], [], [], PATIENCE)[0]
    os.close(handle)


def errno_of(action):
    with pytest.raises(OSError) as caught:
        action()
    return caught.value.errno


def mount_line(point):
    lines = Path("/proc/self/mounts").read_text().splitlines()
    return next(line.split() for line in lines if str(point).replace(" ", r"\040") in line)


def test_mount_returns_once_it_answers_and_lets_go_of_the_caller(gopfs, video, point):
    done = gopfs("mount", video.name, point, cwd=video.parent, timeout=PATIENCE)
    assert (done.stdout, done.stderr) == ("", "")
    assert (point / "video.mp4").read_bytes() == video.read_bytes()
    with daemon_of(point) as pid:
        assert os.getsid(pid) == pid
        assert os.readlink(f"/proc/{pid}/cwd") == "/"
        unmount(point)


def test_relative_paths_outlast_the_working_directory(gopfs, server, video, point, tmp_path):
    shutil.copy(video, tmp_path)
    (tmp_path / "list").write_text(f"{server.url('a.mp4')}\n{server.url('gone.mp4')}\n")
    gopfs("mount", "list", point, "-o", "list,cache_dir=kept,log=log", cwd=tmp_path)
    with daemon_of(point):
        assert (point / "a.mp4/gops/1.mp4").read_bytes() == gopfs.cat(video, "gops/1.mp4")
        assert not (point / "a.mp4/gops/99.mp4").exists()
        assert errno_of((point / "gone.mp4/meta.json").read_bytes) == errno.ENOENT
        unmount(point)
    assert any(path.is_file() for path in (tmp_path / "kept").rglob("*"))
    (line,) = (tmp_path / "log").read_text().splitlines()
    assert server.url("gone.mp4") in line


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
@pytest.mark.concurrent
def test_a_signal_unmounts_with_reads_in_flight(remote, server, number):
    mnt = remote(timeout=600)
    (mnt / "large.bin").stat()
    before = mnt.stats()["requests"]
    paths = [mnt / "large.bin", mnt / "a.mp4/meta.json", mnt / "b.mp4/gops/1.mp4"]
    with ThreadPoolExecutor(3) as pool, stalled(server):
        reads = [pool.submit(path.read_bytes) for path in paths]
        eventually(lambda: mnt.stats()["requests"] >= before + 3)
        mnt.process.send_signal(number)
        assert mnt.process.wait(PATIENCE) == 0
        assert all(isinstance(read.exception(), OSError) for read in reads)
    assert not is_mounted(mnt.path)


@pytest.mark.concurrent
def test_a_slow_lookup_leaves_its_directory_open(remote, server):
    mnt = remote(timeout=600)
    requests = mnt.stats()["requests"]
    with ThreadPoolExecutor(2) as pool, stalled(server):
        slow = pool.submit((mnt / "large.bin").stat)
        eventually(lambda: mnt.stats()["requests"] > requests)
        assert not pool.submit((mnt / "other").exists).result(PATIENCE)
        assert not slow.done()
    assert slow.result().st_size == 1 << 20


def test_a_read_fails_once_by_the_deadline_and_then_recovers(remote, server, tmp_path):
    mnt = remote(timeout="300ms")
    (mnt / "large.bin").stat()
    with open(mnt / "large.bin", "rb", buffering=0) as file, stalled(server):
        for attempt in (1, 2, 3):
            assert errno_of(lambda: os.pread(file.fileno(), 1 << 18, 1 << 19)) == errno.ETIMEDOUT
            assert len(mnt.log.splitlines()) == attempt
    assert (mnt / "large.bin").read_bytes() == (tmp_path / "large.bin").read_bytes()


def test_a_failed_read_of_one_page_is_not_remembered(mount, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/note").write_text("first")
    mnt = mount(tmp_path / "data")
    with open(mnt / "note", "rb", buffering=0) as file:
        (tmp_path / "data/note").write_text("the second")
        for attempt in (1, 2, 3):
            assert errno_of(lambda: file.read(5)) == errno.ESTALE
            assert len(mnt.log.splitlines()) == attempt


def test_a_failed_lookup_is_not_remembered(remote, server):
    mnt = remote(timeout="300ms")
    with stalled(server):
        assert errno_of((mnt / "a.mp4/gops/1.mp4").stat) == errno.ETIMEDOUT
    assert (mnt / "a.mp4/gops/1.mp4").stat().st_size > 0


def test_systemd_hears_when_the_mount_is_ready(mount, video, point):
    address = point.with_name("notify")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(str(address))
        listener.settimeout(PATIENCE)
        mnt = mount(video, env={"NOTIFY_SOCKET": address})
        assert listener.recv(99).decode().split() == ["READY=1", f"MAINPID={mnt.process.pid}"]


@as_root
@pytest.mark.parametrize("extra", ["allow_other", "setuid=nobody,drop_privileges,allow_other"])
def test_fstab_mounts_through_mount_fuse3(gopfs, video, point, extra):
    source = Path(shutil.copy(video, point.with_name("a,b.mp4")))
    shutil.copy(gopfs.path, point.with_name("gopfs"))
    options = f"rw,nofail,_netdev,noatime,memory=7M,cache_dir=,{extra}"
    path = f"{point.parent}:{os.environ['PATH']}:/usr/sbin"
    env = {**os.environ, "PATH": path}
    if "setuid" in extra:
        # LeakSanitizer can't stop such a process, and ThreadSanitizer doesn't see that a
        # descriptor that was inherited orders each reply before the next request.
        env |= {"LSAN_OPTIONS": "detect_leaks=0", "TSAN_OPTIONS": "report_bugs=0"}
    command = ["mount.fuse3", source, point, "-t", "fuse.gopfs", "-o", options]
    subprocess.run(command, env=env, check=True)
    with daemon_of(point) as pid:
        assert mount_line(point)[2] == "fuse.gopfs"
        owner = NOBODY if "setuid" in extra else 0
        assert f"Uid:\t{owner}\t" in Path(f"/proc/{pid}/status").read_text()
        read = subprocess.check_output(["cat", point / "video.mp4"], user=NOBODY)
        assert read == video.read_bytes()
        assert json.loads((point / ".gopfs/stats.json").read_bytes())["memory_budget"] == 7 << 20
        unmount(point)


@as_root
def test_other_users_are_kept_out_by_default(mount, video, point):
    mount(video, at=point)
    done = subprocess.run(["cat", point / "meta.json"], user=NOBODY, capture_output=True)
    assert b"Permission denied" in done.stderr


def test_auto_unmount_clears_up_after_a_kill(gopfs, video, point):
    gopfs("mount", video, point, "-o", "auto_unmount", timeout=PATIENCE)
    with daemon_of(point) as pid:
        os.kill(pid, signal.SIGKILL)
    eventually(lambda: not is_mounted(point))


def test_a_dead_mount_in_the_way_is_named(gopfs, video, point):
    gopfs("mount", video, point)
    with daemon_of(point) as pid:
        os.kill(pid, signal.SIGKILL)
    assert "fusermount3 -u" in gopfs("mount", video, point, status=1).stderr


def test_the_mount_is_read_only_and_named_for_its_source(mount, video):
    mnt = mount(video, rw=True)
    assert mount_line(mnt.path)[0] == str(video)
    assert errno_of((mnt / "new").touch) == errno.EROFS
    for name in ("", "gops", "gops/1.mp4", "meta.json"):
        assert (mnt / name).stat().st_mtime_ns == video.stat().st_mtime_ns


def test_own_names_hide_those_of_the_source(mount, video, tmp_path):
    data = tmp_path / "data"
    (data / "sub").mkdir(parents=True)
    (data / ".gopfs").write_text("shadowed")
    shutil.copy(video, data / "sub")
    mnt = mount(data, at=data / "sub/mnt")
    assert sorted(os.listdir(mnt)) == [".gopfs", "sub"]
    assert os.listdir(mnt / "sub") == ["a.mp4"]
    assert not (mnt / "sub/mnt").exists()
    assert "clips/" in (mnt / ".gopfs/README.txt").read_text()


def test_stats_are_fresh_and_count_what_the_server_does(remote, server):
    mnt = remote()
    for name in ("a.mp4/gops/1.mp4", "small.bin"):
        (mnt / name).read_bytes()
        stats, served = mnt.stats(), server.stats()
        assert (stats["requests"], stats["bytes"]) == (served["requests"], served["body_bytes"])


def test_the_kernel_is_made_to_forget_old_entries(mount, video, tmp_path):
    mnt = mount(video, memory="1M")
    with open(mnt / "video.mp4", "rb") as held:
        for width in range(1, 2000):
            (mnt / f"frames/0@{width}x1.npy").stat()
        eventually(lambda: mnt.stats()["node_memory"] <= (1 << 20) / 8)
        assert held.read() == video.read_bytes()

    for number in range(400):
        (tmp_path / f"data/{number}/inner").mkdir(parents=True)
    mnt = mount(tmp_path / "data", memory="1M")
    assert all((mnt / f"{number}/inner").is_dir() for number in range(400))
    eventually(lambda: mnt.stats()["node_memory"] <= (1 << 20) / 8)
