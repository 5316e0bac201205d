"""Signals to a reader of a mount that waits for a stalled server."""

import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from harness.network import noisy_video, wait_for_request
from harness.program import PATIENCE

pytest_plugins = ["harness.network"]
pytestmark = pytest.mark.concurrent

GOP = "a.mp4/gops/30.mp4"
READ = "sys.stdout.buffer.write(open(sys.argv[1], 'rb').read())"
MAP = """file = open(sys.argv[1], 'rb')
data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)[:]
print(len(data))"""


@pytest.fixture(params=["open", "read"])
def stalled(request, faulty, mount_urls):
    """(server, mount), where the next reader of GOP waits in that call, far beyond our patience."""
    server = faulty()
    mounted = mount_urls(server.url("a.mp4"), timeout=1000)
    if request.param == "read":
        (mounted / GOP).stat()
    server.set(faults=["stall"])
    yield server, mounted
    # libfuse keeps an INTERRUPT that found no request until the next one comes, or else leaks it.
    for _ in range(3):
        mounted.stats()


@contextmanager
def waiting(server, *command):
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    try:
        wait_for_request(server)
        yield process
    finally:
        # Not waited for: one that hangs ends only with the mount.
        process.kill()


def python(code, path):
    return sys.executable, "-ISc", f"import mmap, os, signal, sys\n{code}", path


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_fatal_signal_ends_the_reader(gopfs, stalled, number):
    server, mounted = stalled
    with waiting(server, "cat", mounted / GOP) as reader:
        reader.send_signal(number)
        assert reader.wait(PATIENCE) == -number
    server.set()
    assert (mounted / GOP).read_bytes() == gopfs.cat(noisy_video(), "gops/30.mp4")
    assert mounted.log == ""


def test_ctrl_c_reaches_a_readers_own_handler(stalled):
    server, mounted = stalled
    with waiting(server, *python(READ, mounted / GOP)) as reader:
        reader.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in reader.communicate(timeout=PATIENCE)[1]


@pytest.mark.parametrize("ending", ["the server answers", "kill"])
def test_other_signals_fail_no_call_and_hide_no_kill(gopfs, stalled, ending):
    """Python does not try a stat again, nor do most programs."""
    server, mounted = stalled
    code = f"signal.signal(signal.SIGUSR1, lambda *_: None); os.stat(sys.argv[1]); {READ}"
    with waiting(server, *python(code, mounted / GOP)) as reader:
        reader.send_signal(signal.SIGUSR1)
        time.sleep(0.4)
        assert reader.poll() is None
        if ending == "kill":
            reader.kill()
            assert reader.wait(PATIENCE) == -signal.SIGKILL
        else:
            server.set()
            out, errors = reader.communicate(timeout=PATIENCE)
            assert (errors, out) == (b"", gopfs.cat(noisy_video(), "gops/30.mp4"))
    server.set()


@pytest.mark.parametrize("stalled", ["read"], indirect=True)
def test_ctrl_c_in_a_page_fault_is_no_bus_error(stalled):
    server, mounted = stalled
    with waiting(server, *python(MAP, mounted / GOP)) as reader:
        reader.send_signal(signal.SIGINT)
        time.sleep(0.6)
        server.set()
        assert reader.wait(PATIENCE) == -signal.SIGINT


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_reader_that_leaves_fails_no_other(gopfs, stalled, number):
    """One that handled SIGINT could end up waiting for the other's page: see docs/running.md."""
    server, mounted = stalled
    with waiting(server, "cat", mounted / GOP) as reader, ThreadPoolExecutor(1) as pool:
        other = pool.submit((mounted / GOP).read_bytes)
        time.sleep(0.1)
        reader.send_signal(number)
        try:
            assert reader.wait(PATIENCE) == -number
        finally:
            server.set()
        assert other.result() == gopfs.cat(noisy_video(), "gops/30.mp4")
