"""The part of the soak in which readers must not suffer from one another: see soak."""

import random
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from harness.faulty_server import FaultyServer
from harness.program import Mount

READERS = 64
MOST_SLOWDOWN = 10  # Of a local frame, while remote readers are stalled.


def make_video(path: Path, size: str, gop: int, copies: int) -> Path:
    """That many GOPs, all the same."""
    seed, ffmpeg = path.with_name("seed.mp4"), ["ffmpeg", "-nostdin", "-v", "error", "-y"]
    encoding = (
        f"-f lavfi -i testsrc2=s={size}:r=30 -frames:v {gop} -g {gop} -bf 3 -preset ultrafast"
    )
    subprocess.run([*ffmpeg, *encoding.split(), seed], check=True)
    looping = ["-stream_loop", str(copies - 1), "-i", str(seed), "-c", "copy"]
    subprocess.run([*ffmpeg, *looping, path], check=True)
    seed.unlink()
    return path


def seconds_to_read(path: Path) -> float:
    start = time.monotonic()
    path.read_bytes()
    return time.monotonic() - start


def stalled_readers_delay_no_other(work: Path) -> bool:
    """Four readers take a remote video's frames in order until its server stalls."""
    video = make_video(work / "stalling.mp4", "640x360", 30, 400)
    with closing(FaultyServer(work)) as server:
        (work / "both").write_text(f"{video}\n{server.url(video.name)}\n")
        with Mount(None, work, "--list", work / "both", timeout=10) as mount:
            remote, local = sorted(
                (each.parent for each in mount.path.rglob("meta.json")),
                key=lambda folder: "127.0.0.1" not in str(folder),
            )

            def time_local(gops: range) -> float:
                return max(seconds_to_read(local / f"frames/{30 * gop + 15}.npy") for gop in gops)

            def read_until_failure(first: int) -> None:
                for frame in range(first, first + 3000):
                    (remote / f"frames/{frame}@16x16.npy").read_bytes()

            before = time_local(range(0, 20, 2))
            with ThreadPoolExecutor(4) as pool:
                readers = [pool.submit(read_until_failure, 3000 * n) for n in range(4)]
                time.sleep(0.3)
                server.set(faults=["stall"])
                time.sleep(5)
                during = time_local(range(20, 40, 2))
                stalled = sum(isinstance(each.exception(), TimeoutError) for each in readers)
    ratio = during / before
    print(f"beside {stalled} stalled readers, a local frame took {ratio:.1f} times as long")
    return stalled == 4 and ratio <= MOST_SLOWDOWN


def a_busy_machine_is_slow_and_fair(work: Path) -> bool:
    """Each reader takes two frames, deep in 1080p GOPs of 300. Most outwait the timeout."""
    gop, timeout = 300, 5
    video = make_video(work / "heavy.mp4", "1920x1080", gop, 2 * READERS)
    depths = random.Random(7).choices(range(gop // 2, gop, 25), k=2 * READERS)
    spans: list[tuple[float, float]] = []
    with Mount(video, work, timeout=timeout) as mount:

        def path_of(number: int, depth: int) -> Path:
            return mount / f"frames/{number * gop + depth}@64x36.npy"

        def read_two(reader: int) -> bool:
            right = True
            for number in (2 * reader, 2 * reader + 1):
                start = time.monotonic()
                right &= path_of(number, depths[number]).read_bytes() == expected[depths[number]]
                spans.append((start, time.monotonic()))
            return right

        expected = {depth: path_of(0, depth).read_bytes() for depth in set(depths)}
        with ThreadPoolExecutor(READERS) as pool:
            readers = [pool.submit(read_two, reader) for reader in range(READERS)]
        failed = sum(bool(each.exception()) or not each.result() for each in readers)
    passed = max(sum(start < a and b < end for a, b in spans) for start, end in spans)
    longest = max(end - start for start, end in spans) / timeout
    print(
        f"{failed} of {READERS} readers of heavy frames failed; the longest read took "
        f"{longest:.1f} timeouts, and none was passed by more than {passed} later ones"
    )
    return failed == 0 and passed <= READERS


def crowds_behave(work: Path) -> bool:
    return all([stalled_readers_delay_no_other(work), a_busy_machine_is_slow_and_fair(work)])
