"""Makes each input on first use. Only half a minute is encoded; the rest is stream copies."""

import os
import shutil
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from .marks import FPS, HEIGHT, PERIOD, WIDTH, bar_code_filter

VERSION = "v1"  # Raise it when a recipe changes.
GOP = {"h264": 30, "av1": 2}
TITLES = {"h264": "H.264, GOP 30", "av1": "AV1, GOP 2"}
ENCODERS = {
    "h264": "-c:v libx264 -preset veryfast -g 30 -sc_threshold 0 -bf 3 -b:v 1440k",
    "av1": "-c:v libsvtav1 -preset 12 -g 2 -crf 37",
}
MINUTE = 60 * FPS  # frames


class Stored(NamedTuple):
    """Where a pack holds a video and its index: what a Paimon frame descriptor tells."""

    pack: str
    offset: int
    length: int
    index_offset: int
    index_length: int


def quietly(*command: str | Path) -> None:
    """Runs a program, whose output is shown only if it fails."""
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed: {done.stdout}{done.stderr}")


def ffmpeg(*parts: str | Path) -> None:
    """Strings are split into words, and paths are not."""
    words = [word for part in parts for word in (part.split() if isinstance(part, str) else [part])]
    quietly("ffmpeg", "-nostdin", "-v", "error", *words)


class Inputs:
    def __init__(self, cache: Path, gopfs: str) -> None:
        self.root = cache / VERSION
        self.root.mkdir(parents=True, exist_ok=True)
        self._gopfs = gopfs
        self._warm: set[Path] = set()

    def cached(self, name: str, make: Callable[[Path], object]) -> Path:
        """Has `make` write a file or directory unless it is there, and puts it in the page cache.

        Each lies alone in a directory, so that rclone's listing of that is short.
        """
        path = self.root / name.replace(".", "-") / name
        if not path.exists():
            print(f"bench: making {name}", file=sys.stderr)
            with tempfile.TemporaryDirectory(dir=self.root) as scratch:
                make(Path(scratch, name))
                path.parent.mkdir(exist_ok=True)
                Path(scratch, name).rename(path)
            os.sync()
        if path not in self._warm:
            self._warm.add(path)
            for file in path.glob("*.mp4") if path.is_dir() else [path]:
                with file.open("rb", buffering=0) as stream:
                    while stream.read(1 << 20):
                        pass
        return path

    def seed(self, codec: str) -> Path:
        picture = f"testsrc2=s={WIDTH}x{HEIGHT}:r={FPS},noise=c0s=6:c0f=t,{bar_code_filter()}"
        recipe = f"-f lavfi -i {picture} -frames:v {PERIOD} -pix_fmt yuv420p {ENCODERS[codec]}"
        return self.cached(f"{codec}-seed.mp4", lambda out: ffmpeg(recipe, out))

    def video(self, codec: str, minutes: int) -> Path:
        copy = f"-c copy -frames:v {minutes * MINUTE} -movflags faststart"
        return self.cached(
            f"{codec}-{minutes}min.mp4",
            lambda out: ffmpeg("-stream_loop -1 -i", self.seed(codec), copy, out),
        )

    def hour(self) -> Path:
        """H.264 with AAC, whose interleaving makes the moov as large as a real film's."""

        def make(out: Path) -> None:
            sound, loop = out.with_suffix(".m4a"), "-stream_loop -1 -i"
            ffmpeg("-f lavfi -i sine=r=48000:d=10 -c:a aac -b:a 64k", sound)
            copy = "-c copy -t 3600 -movflags faststart"
            ffmpeg(loop, self.seed("h264"), loop, sound, copy, out)

        return self.cached("hour.mp4", make)

    def tiny(self, gops: int) -> Path:
        """16x16 H.264, with one frame a GOP."""
        recipe = "-f lavfi -i testsrc2=s=16x16:r=30 -frames:v 1000 -c:v libx264 -g 1"
        seed = self.cached("tiny-seed.mp4", lambda out: ffmpeg(recipe, out))
        return self.cached(
            f"tiny-{gops}.mp4",
            lambda out: ffmpeg("-stream_loop -1 -i", seed, f"-c copy -frames:v {gops}", out),
        )

    def split(self) -> Path:
        """The first ten minutes of H.264, cut by ffmpeg into one file a GOP."""

        def make(out: Path) -> None:
            out.mkdir()
            cuts = ",".join(map(str, range(GOP["h264"], 10 * MINUTE, GOP["h264"])))
            segment = f"-c copy -f segment -reset_timestamps 1 -segment_frames {cuts}"
            ffmpeg("-i", self.video("h264", 10), segment, out / "%06d.mp4")

        return self.cached("split", make)

    def copies(self, video: Path, count: int) -> list[Path]:
        """Real copies: links would share an inode, and so their cache entries."""
        names = [f"{number}.mp4" for number in range(count)]

        def make(out: Path) -> None:
            out.mkdir()
            for name in names:
                shutil.copyfile(video, out / name)

        folder = self.cached(f"{video.stem}-copies-{count}", make)
        return [folder / name for name in names]

    def pack(self, video: Path, count: int = 1) -> Path:
        """`count` times the video, with the indexes that pypaimon reads."""
        command = [self._gopfs, "pack", "--index", "v1", *[str(video)] * count, "-o"]
        return self.cached(
            f"{video.stem}-x{count}.video",
            lambda out: quietly(*command, out),
        )

    def stored(self, video: Path, count: int, location: str) -> list[Stored]:
        """The videos of `pack(video, count)`, for a reader that finds that at `location`."""
        with self.pack(video, count).open("rb") as file:
            footer_at = file.seek(-25, os.SEEK_END)
            arrays_at = footer_at - sum(struct.unpack("<5I", file.read(20)))
        length = video.stat().st_size
        index = arrays_at // count - length
        return [
            Stored(location, n * length, length, count * length + n * index, index)
            for n in range(count)
        ]
