"""Measures memory and descriptors while readers touch many videos: see check-memory."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

MOST_DESCRIPTORS = 1024
GOPS = 60
VIDEO = f"-f lavfi -i testsrc2=s=320x180:r=30:d={GOPS} -c:v libx264 -preset veryfast -g 30"
SEED = "-f lavfi -i testsrc2=s=32x32:r=30:d=60 -c:v libx264 -preset veryfast -crf 45 -g 30"
SOUND = "-f lavfi -i sine=r=48000:d=60"
LONG_BUDGET, LONG_ALLOWANCE = 16, 80  # MiB
LONG_READERS, LONG_CLIPS, LONG_FRAMES = 64, 16, 10 * 3600 * 30


def make_videos(folder: Path, count: int) -> list[str]:
    """Hard links, which take no room, and which gopfs tells apart by their paths."""
    names = [f"{number // 1000}/{number}.mp4" for number in range(count)]
    for number, name in enumerate(names):
        path = folder / name
        if number % 1000 == 0:
            path.parent.mkdir(parents=True)
        if number == 0:
            subprocess.run(["ffmpeg", "-v", "error", *VIDEO.split(), path], check=True)
        elif number % 1000 == 0:
            path.write_bytes((folder / names[0]).read_bytes())
        else:
            os.link(folder / names[number - number % 1000], path)
    return names


@contextmanager
def serving(folder: Path) -> Iterator[str]:
    command = [sys.executable, str(Path(__file__).with_name("range_server.py")), str(folder)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().strip()
        finally:
            server.kill()


@contextmanager
def mounted(command: list[str], at: Path) -> Iterator[Path]:
    """Yields the daemon's directory in /proc."""
    with subprocess.Popen([*command, str(at), "-f"]) as daemon:
        try:
            while not at.is_mount():
                if daemon.poll() is not None:
                    sys.exit("check-memory: the mount failed")
                time.sleep(0.01)
            yield Path(f"/proc/{daemon.pid}")
        finally:
            subprocess.run(["fusermount3", "-u", "-z", at], check=False)
            daemon.terminate()


def measure(args: argparse.Namespace, source: list[str], work: Path, names: list[str]) -> bool:
    options = f"memory={args.memory}M,cache_dir={work / 'cache'}"
    with mounted([args.program, "mount", "-o", options, *source], work / "mnt") as process:

        def touch(number: int) -> int:
            gop = number % GOPS
            name = f"frames/{gop * 30}.npy" if args.frames else f"gops/{gop}.mp4"
            (work / "mnt" / names[number] / name).read_bytes()
            return len(os.listdir(process / "fd")) if number % 20 == 0 else 0

        with ThreadPoolExecutor(args.readers) as pool:
            descriptors = max(pool.map(touch, range(len(names))))
        peak = re.findall(r"VmHWM:\s*(\d+)", (process / "status").read_text())[0]
    ratio = int(peak) / 1024 / float(args.memory)
    print(f"peak {int(peak) / 1024:.0f} MiB, {ratio:.2f} of the budget; {descriptors} descriptors")
    return ratio < 1.5 and descriptors < MOST_DESCRIPTORS


def make_long_videos(folder: Path, sound: str = "") -> list[str]:
    """Ten hours each: a minute, looped by stream copy."""
    folder.mkdir()
    seed = folder.with_name("seed.mp4")
    names = [f"{number}.mp4" for number in range(LONG_READERS)]
    subprocess.run(["ffmpeg", "-v", "error", *sound.split(), *SEED.split(), "-y", seed], check=True)
    loop = ["-stream_loop", "599", "-i", str(seed), "-c", "copy"]
    subprocess.run(["ffmpeg", "-v", "error", *loop, folder / names[0]], check=True)
    for name in names[1:]:
        os.link(folder / names[0], folder / name)
    return names


def peak_mib(process: Path) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", (process / "status").read_text())[0]) / 1024


def measure_at_once(
    label: str, program: str, source: list[str], work: Path, paths: list[str]
) -> bool:
    """Each path has a reader of its own, which takes the file's first bytes."""

    def touch(path: str) -> None:
        with (work / "mnt" / path).open("rb") as file:
            file.read(4096)

    options = f"memory={LONG_BUDGET}M,cache_dir={work / 'cache'}"
    with mounted([program, "mount", "-o", options, *source], work / "mnt") as process:
        idle = peak_mib(process)
        with ThreadPoolExecutor(len(paths)) as pool:
            list(pool.map(touch, paths))
        growth = peak_mib(process) - idle
    most = LONG_BUDGET + LONG_ALLOWANCE
    print(f"{label}: {growth:.0f} MiB above an idle mount, of {most} allowed", flush=True)
    return growth <= most


def measure_long(program: str, work: Path) -> bool:
    folder = work / "long"
    names = make_long_videos(folder)
    gops = [f"{name}/gops/7.mp4" for name in names]
    clips = [f"{names[0]}/clips/{first}-{LONG_FRAMES - 1}.mp4" for first in range(LONG_CLIPS)]
    results = [measure_at_once("ten-hour videos on disk", program, [str(folder)], work, gops)]
    with serving(folder) as base:
        (work / "list").write_text("".join(f"{base}/{name}\n" for name in names))
        listed = ["--list", str(work / "list")]
        results.append(measure_at_once("ten-hour videos over HTTP", program, listed, work, gops))
    results.append(measure_at_once("ten-hour clips", program, [str(folder)], work, clips))
    folder = work / "loud"
    loud = make_long_videos(folder, SOUND)[:LONG_CLIPS]
    clips = [f"{name}/clips/1-{LONG_FRAMES - 1}.mp4" for name in loud]
    label = "ten-hour clips with audio, of different videos"
    results.append(measure_at_once(label, program, [str(folder)], work, clips))
    return all(results)


def main() -> int:
    parser = argparse.ArgumentParser(prog="check-memory")
    parser.add_argument("program")
    parser.add_argument("--videos", type=int, default=20_000)
    parser.add_argument("--memory", type=int, default=128, help="the budget, in MiB")
    parser.add_argument("--readers", type=int, default=16)
    parser.add_argument("--frames", action="store_true", help="decode a frame; don't read a GOP")
    parser.add_argument("--long", action="store_true", help="only the ten-hour videos and clips")
    args = parser.parse_args()
    os.environ["no_proxy"] = "127.0.0.1"
    with tempfile.TemporaryDirectory(prefix="gopfs-memory-") as folder:
        work = Path(folder)
        (work / "mnt").mkdir()
        long = measure_long(args.program, work)
        if args.long:
            return 0 if long else 1
        names = make_videos(work / "videos", args.videos)
        print("on disk:   ", end="", flush=True)
        local = measure(args, [str(work / "videos")], work, names)
        print("over HTTP: ", end="", flush=True)
        with serving(work / "videos") as base:
            (work / "list").write_text("".join(f"{base}/{name}\n" for name in names))
            # The mount shows the lines below their common prefix.
            shown = names if args.videos > 1000 else [Path(name).name for name in names]
            remote = measure(args, ["--list", str(work / "list")], work, shown)
    return 0 if long and local and remote else 1


if __name__ == "__main__":
    sys.exit(main())
