"""Setups that mount gopfs or rclone at `mnt` in a trial's directory."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .bench import Bench
from .model import Figures, Setup
from .server import control, traffic
from .watch import cpu_seconds_of, memory_of

# Small ranges that grow while reading goes on in order, and no buffering ahead.
RCLONE_TUNING = (
    "--read-only --no-checksum --no-modtime --buffer-size 0 --vfs-read-chunk-size 256k"
    " --vfs-read-chunk-size-limit 64M --vfs-read-wait 5ms --attr-timeout 1h --dir-cache-time 1h"
)


@contextmanager
def mounted(command: list[str], directory: Path, figures: Figures) -> Iterator[None]:
    point = directory / "mnt"
    point.mkdir(exist_ok=True)
    daemon = subprocess.Popen(command, cwd=directory, start_new_session=True)
    try:
        deadline = time.monotonic() + 30
        while not os.path.ismount(point):
            if daemon.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command} did not mount")
            time.sleep(0.005)
        idle, cpu = memory_of(daemon.pid, "VmRSS"), cpu_seconds_of(daemon.pid)
        yield
        figures["daemon cpu"] = cpu_seconds_of(daemon.pid) - cpu
        peak = memory_of(daemon.pid, "VmHWM")
        figures["memory"] = figures.get("memory", 0) + peak
        figures["daemon growth"] = peak - idle
    finally:
        subprocess.run(["fusermount3", "-uzq", point], check=False)
        try:
            daemon.wait(10)
        except subprocess.TimeoutExpired:
            daemon.kill()
            daemon.wait()


def gopfs(bench: Bench, *sources: Path | str, options: str = "", seen: str = "") -> Setup:
    """Shows each source as mnt/NAME, with an empty cache directory.

    They are mounted as a list, which opens nothing, so no work is done before the clock starts.
    `seen` is a file that an earlier mount with the same cache directory has read.
    """
    settings = ",".join(filter(None, ["cache_dir=cache", options]))
    command = [bench.gopfs, "mount", "--list", "sources", "mnt", "-f", "-o", settings]

    @contextmanager
    def setup(directory: Path, figures: Figures) -> Iterator[None]:
        (directory / "sources").write_text("".join(f"{source}\n" for source in sources))
        if seen:
            with mounted(command, directory, {}):
                (directory / seen).read_bytes()
        control(bench.server, "reset")
        with mounted(command, directory, figures):
            if traffic(bench.server)["requests"]:
                raise RuntimeError("gopfs fetched something before the clock started")
            yield

    return setup


def rclone(bench: Bench, video: Path) -> Setup:
    """Shows a remote video as mnt/NAME, whose size rclone has already learnt."""
    remote = ["--config", "", "--http-url", bench.url(video.parent) + "/", ":http:"]
    command = ["rclone", "mount", *remote, "mnt", *RCLONE_TUNING.split()]

    @contextmanager
    def setup(directory: Path, figures: Figures) -> Iterator[None]:
        with mounted(command, directory, figures):
            (directory / "mnt" / video.name).stat()
            yield

    return setup
