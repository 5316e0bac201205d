"""Servers that fail, stall, vanish or change their files under a mount."""

import os
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.network import failure_of, noisy_video, random_file, s3_error, wait_for_request

pytest_plugins = ["harness.network"]
pytestmark = pytest.mark.concurrent

CUTS = ["short", "short unframed", "stall in body"]
FAULTS = [500, 502, 503, 429, "reset", "stall", "short head", *CUTS]


@pytest.fixture
def gop(gopfs):
    """A GOP file as it is when no network is involved."""
    return lambda number: gopfs.cat(noisy_video(), f"gops/{number}.mp4")


def opened(mount, server, **options):
    mounted = mount(server.url("a.mp4"), **options)
    mounted.json("meta.json")
    return mounted


def range_of(request):
    return [int(end) for end in request["headers"]["range"].removeprefix("bytes=").split("-")]


@pytest.mark.parametrize("fault", [*FAULTS, s3_error(400, "RequestTimeout")], ids=str)
def test_one_fault_costs_one_request_for_what_is_missing(faulty, mount, gop, fault):
    server = faulty()
    mounted = opened(mount, server, timeout=4)
    server.set(script=[fault])
    assert (mounted / "gops/30.mp4").read_bytes() == gop(30)
    (start, last), again = map(range_of, server.requests())
    assert again == [start + (last + 1 - start) // 2 * (fault in CUTS), last]


@pytest.mark.parametrize("fault", [503, "reset", "short", "stall"])
def test_the_first_request_survives_a_fault(faulty, gopfs, gop, fault):
    server = faulty(script=[fault])
    assert gopfs.cat(server.url("a.mp4"), "gops/3.mp4", "--timeout", 3) == gop(3)


def test_sixteen_readers_get_right_bytes_while_a_fifth_of_requests_fail(faulty, mount):
    server = faulty()
    for copy in range(4):
        os.link(server.root / "a.mp4", server.root / f"{copy}.mp4")
    listing = server.root / "list.txt"
    listing.write_text("\n".join(server.url(f"{copy}.mp4") for copy in range(4)))
    local = mount(server.root)
    names = [f"{copy}.mp4/gops/{number}.mp4" for copy in range(4) for number in range(60)]
    random.Random(1).shuffle(names)
    server.set(faults=FAULTS, rate=0.2)
    remote = mount(None, "--list", listing, timeout=15)
    with ThreadPoolExecutor(16) as pool:
        right = pool.map(lambda n: (remote / n).read_bytes() == (local / n).read_bytes(), names)
        assert all(right)
    assert {request["fault"] for request in server.requests()} == {None, *FAULTS}
    assert remote.stats()["retries"] > 20


def test_a_server_that_is_always_slow_gets_no_second_requests(faulty, mount):
    server = faulty(delay=0.7)
    mounted = opened(mount, server, timeout=4)
    (mounted / "gops/30.mp4").read_bytes()
    ranges = [request["headers"]["range"] for request in server.requests()]
    assert len(ranges) == len(set(ranges))


def test_a_server_that_falls_silent_is_not_asked_everything_twice(faulty, mount_urls):
    server = faulty()
    mounted = mount_urls(*(server.url(f"{n}.bin") for n in range(100)), timeout=2)
    assert failure_of(mounted / "0.bin") == "ENOENT"
    for number in range(1, 100):
        (server.root / f"{number}.bin").touch()
    server.set(faults=["stall"])
    with ThreadPoolExecutor(99) as pool:
        failures = set(pool.map(lambda n: failure_of(mounted / f"{n}.bin"), range(1, 100)))
    assert failures == {"ETIMEDOUT"}
    # Without a limit, each would be sent four times.
    assert len(server.requests()) < 3 * 99


def test_retry_after_is_respected(faulty, mount):
    server = faulty()
    mounted = opened(mount, server)
    server.set(script=[{"status": 429, "headers": {"Retry-After": "1"}}])
    started = time.monotonic()
    (mounted / "gops/30.mp4").read_bytes()
    assert time.monotonic() - started >= 1


def test_reads_fail_while_the_server_is_gone_and_succeed_when_it_is_back(faulty, mount, gop):
    server = faulty()
    mounted = opened(mount, server, timeout=1)
    server.close()
    assert failure_of(mounted / "gops/30.mp4") == "ETIMEDOUT"
    assert "Connection refused" in mounted.log
    server.start()
    assert (mounted / "gops/30.mp4").read_bytes() == gop(30)


def test_a_read_outlasts_a_restart_of_the_server(faulty, mount, gop):
    server = faulty()
    mounted = opened(mount, server)
    server.close()
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit((mounted / "gops/30.mp4").read_bytes)
        while mounted.stats()["retries"] < 3:
            assert not reading.done()
            time.sleep(0.01)
        server.start()
        assert reading.result() == gop(30)


@pytest.mark.parametrize(
    ("fault", "code", "cause"),
    [
        ("stall", "ETIMEDOUT", "timed out"),
        (s3_error(503, "SlowDown"), "ETIMEDOUT", "HTTP 503 SlowDown"),
        (s3_error(403, "AccessDenied"), "EACCES", "HTTP 403 AccessDenied"),
        (s3_error(404, "NoSuchKey"), "ESTALE", "removed"),
        ("shifted", "EIO", "when asked for"),
        ("no ranges", "EIO", "ignores range requests"),
    ],
)
def test_a_lasting_fault_is_an_errno_and_a_log_line_and_is_not_remembered(
    faulty, mount, gop, fault, code, cause
):
    server = faulty()
    mounted = opened(mount, server, timeout=0.7)
    server.set(faults=[fault])
    assert failure_of(mounted / "gops/30.mp4") == code
    assert cause in mounted.log
    server.set()
    assert (mounted / "gops/30.mp4").read_bytes() == gop(30)


def test_a_missing_file_is_enoent_until_it_appears(faulty, mount_urls):
    server = faulty()
    mounted = mount_urls(server.url("late.bin"))
    assert failure_of(mounted / "late.bin") == "ENOENT"
    data = random_file(server.root / "late.bin", 100)
    assert (mounted / "late.bin").read_bytes() == data


@pytest.mark.parametrize(
    "habits", [{}, {"faults": ["no if-match"]}, {"etag": "weak"}, {"etag": None}], ids=str
)
def test_a_file_replaced_by_one_of_the_same_size_is_stale(faulty, mount, gop, habits):
    server = faulty(**habits)
    path = server.root / "a.mp4"
    os.utime(path, (1e9, 1e9))
    mounted = opened(mount, server)
    assert (mounted / "gops/10.mp4").read_bytes() == gop(10)
    random_file(path, path.stat().st_size)
    assert failure_of(mounted / "gops/30.mp4") == "ESTALE"
    assert "changed" in mounted.log


@pytest.mark.parametrize("size", [100, 10_000_000])
def test_without_an_etag_another_size_is_enough_to_be_stale(faulty, mount, size):
    server = faulty(etag=None)
    path = server.root / "a.mp4"
    os.utime(path, (1e9, 1e9))
    mounted = opened(mount, server)
    random_file(path, size)
    os.utime(path, (1e9, 1e9))
    assert failure_of(mounted / "gops/30.mp4") == "ESTALE"


def test_a_body_is_never_resumed_from_another_version(faulty, mount):
    server = faulty(etag="weak")
    mounted = opened(mount, server, timeout=8)
    server.set(etag="weak", script=["stall in body"])
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(failure_of, mounted / "gops/30.mp4")
        wait_for_request(server)
        time.sleep(0.1)
        random_file(server.root / "a.mp4", noisy_video().stat().st_size)
        assert reading.result() == "ESTALE"


def test_stopping_does_not_wait_for_a_stalled_request(faulty, mount):
    server = faulty()
    mounted = opened(mount, server, timeout=300)
    server.set(faults=["stall"])
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(failure_of, mounted / "gops/30.mp4")
        wait_for_request(server)
        mounted.process.terminate()
        assert mounted.process.wait(20) == 0
        assert reading.result()
