"""Watches a mount that is read for a long time while its server fails: see soak."""

import argparse
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import closing
from pathlib import Path

from check_memory import measure_long
from harness.faulty_server import FaultyServer
from harness.program import PROGRAM, Gopfs, Mount
from soak_crowds import crowds_behave

FRAMES, GOP, COPIES = 240, 8, 500
VIDEO = (
    "-f lavfi -i testsrc2=s=128x96:r=30:d=8,noise=alls=40:allf=t -f lavfi -i sine=d=8 "
    f"-c:v libx264 -preset veryfast -crf 20 -g {GOP} -sc_threshold 0 -c:a aac"
)
GOPS = [f"gops/{number}.mp4" for number in range(FRAMES // GOP)]
OTHERS = [
    *(f"frames/{n}.{kind}" for n in range(0, FRAMES, 23) for kind in ("png", "jpg", "npy")),
    *(f"clips/{n}-{n + 11}.{kind}" for n in range(0, 200, 37) for kind in ("mp4", "npy")),
    *("gops.jsonl", "frames.json", "video.mp4"),
]
FAULTS = [500, 503, 429, "reset", "stall", "short head", "short", "short unframed", "stall in body"]
FAULT_RATE = 0.1
BEAT = 2  # Seconds. All readers start on it, as those of one batch do.
# How far a figure may rise once warm: a share of it, or else this much.
RISE, LEEWAY = 0.1, {"MiB": 2, "threads": 4, "descriptors": 4}

Contents = dict[str, dict[str, bytes]]


def make_sources(folder: Path) -> Contents:
    """Makes a video and a pack of it, and returns the right bytes of each path below each."""
    video, pack = folder / "0.mp4", folder / "0.video"
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", *VIDEO.split(), video], check=True)
    Gopfs().pack(pack, video)
    for number in range(1, COPIES):
        os.link(video, folder / f"{number}.mp4")
        os.link(pack, folder / f"{number}.video")
    with Mount(folder, folder.parent) as local:
        return {
            top: {name: (local / f"0{top}/{name}").read_bytes() for name in GOPS + OTHERS}
            for top in (".mp4", ".video/000000")
        }


def read_on(mount: Path, right: Contents, seed: int, stop: threading.Event) -> int:
    """Reads one file a beat, or a run of GOPs, until `stop`. Returns how many files it read."""
    pick, count = random.Random(seed), 0
    while not stop.wait(BEAT - time.monotonic() % BEAT):
        top, copy, first = pick.choice(list(right)), pick.randrange(COPIES), pick.randrange(24)
        run = GOPS[first : first + pick.choice([1, 1, 6])]
        for name in pick.choice([run, [pick.choice(OTHERS)]]):
            with (mount / f"{copy}{top}/{name}").open("rb") as file:
                if file.read() != right[top][name]:
                    raise ValueError(f"wrong bytes in {file.name}")
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            count += 1
    return count


def sample(pid: int) -> dict[str, float]:
    status = Path(f"/proc/{pid}/status").read_text()
    numbers = dict(re.findall(r"(\w+):\s+(\d+)", status))
    return {
        "MiB": int(numbers["VmRSS"]) / 1024,
        "threads": int(numbers["Threads"]),
        "descriptors": len(os.listdir(f"/proc/{pid}/fd")),
    }


def is_flat(name: str, values: list[float]) -> bool:
    """Compares the last quarter with the second. The first is for caches and pools to fill."""
    size = len(values) // 4
    medians = [statistics.median(values[n * size : (n + 1) * size]) for n in range(4)]
    flat = medians[3] - medians[1] <= max(RISE * medians[1], LEEWAY[name])
    shown = ", ".join(f"{median:.0f}" for median in medians)
    print(f"{name}: {shown} by quarter, at most {max(values):.0f}: {'flat' if flat else 'RISING'}")
    return flat


def soak(args: argparse.Namespace, mount: Mount, server: FaultyServer, right: Contents) -> bool:
    stop, end = threading.Event(), time.monotonic() + 60 * args.minutes
    samples: list[dict[str, float]] = []
    faulty: Counter[bool] = Counter()
    with ThreadPoolExecutor(args.readers) as pool:
        readers = [pool.submit(read_on, mount.path, right, n, stop) for n in range(args.readers)]
        try:
            while time.monotonic() < end or len(samples) < 4:
                if wait(readers, 1, FIRST_EXCEPTION).done:
                    break
                samples.append(sample(mount.process.pid))
                faulty.update(request["fault"] is not None for request in server.requests())
                if len(samples) % 60 == 0:
                    print(*(f"{n:.0f} {name}" for name, n in samples[-1].items()), sep=", ")
        finally:
            stop.set()
    files = sum(reader.result() for reader in readers)
    print(f"{files} files were right; {faulty[True]} of {faulty.total()} requests had a fault")
    verdicts = [is_flat(name, [each[name] for each in samples]) for name in LEEWAY]
    return all(verdicts) and faulty[True] > 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="soak")
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--readers", type=int, default=32)
    parser.add_argument("--memory", type=int, default=32, help="the budget, in MiB")
    args = parser.parse_args()
    os.environ["no_proxy"] = "127.0.0.1"
    with tempfile.TemporaryDirectory(prefix="gopfs-soak-") as folder:
        work = Path(folder)
        for name in ("crowds", "mnt"):
            (work / name).mkdir()
        if not all([measure_long(str(PROGRAM), work), crowds_behave(work / "crowds")]):
            return 1
        (work / "www").mkdir()
        right = make_sources(work / "www")
        with closing(FaultyServer(work / "www")) as server:
            server.set(faults=FAULTS, rate=FAULT_RATE)
            urls = (server.url(name) for name in os.listdir(work / "www"))
            (work / "list").write_text("\n".join(urls))
            with Mount(None, work, "--list", work / "list", memory=f"{args.memory}M") as mount:
                try:
                    return 0 if soak(args, mount, server, right) else 1
                finally:
                    print(mount.log, end="", file=sys.stderr)


if __name__ == "__main__":
    sys.exit(main())
