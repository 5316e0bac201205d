"""Containers other than plain MP4, which are read by range once their table is known."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from random import Random

from .. import files, mounts
from ..bench import Bench
from ..inputs import GOP, MINUTE, ffmpeg
from ..marks import PERIOD
from ..model import GOPFS, Case, Contestant, Figures, Judge, Setup
from ..targets import at_most, count_within, time_within
from ..watch import Watch
from .frames import npy_picks

FFPROBE = "ffprobe -count_packets"
# File name: its title, and the options of its container.
CONTAINERS = {
    "hour.mkv": ("MKV", ""),
    "hour.webm": ("WebM", ""),
    "hour.ts": ("TS", ""),
    "hour.avi": ("AVI", "-bsf:v h264_mp4toannexb -r 30"),
    "fragmented.mp4": ("fragmented MP4", "-movflags frag_keyframe+empty_moov"),
}
VP9 = "-c:v libvpx-vp9 -deadline realtime -cpu-used 8 -g 30 -keyint_min 30 -b:v 1440k"


def seed_of(bench: Bench, name: str) -> Path:
    h264 = bench.inputs.seed("h264")
    if not name.endswith(".webm"):
        return h264
    return bench.inputs.cached("vp9-seed.mp4", lambda out: ffmpeg("-i", h264, VP9, out))


def hour(bench: Bench, name: str) -> Path:
    """With sound, in GOPs of 30."""

    def copy(out: Path) -> None:
        ffmpeg("-i", bench.inputs.hour(), "-c copy", CONTAINERS[name][1], out)

    def make_webm(out: Path) -> None:
        sound, loop = out.with_name("sound.mp4"), "-stream_loop -1 -i"
        ffmpeg("-f lavfi -i sine=r=48000:d=10 -c:a libopus -b:a 64k", sound)
        ffmpeg(loop, seed_of(bench, name), loop, sound, "-c copy -t 3600", out)

    return bench.inputs.cached(name, make_webm if name.endswith(".webm") else copy)


def gop_sizes(seed: Path) -> list[int]:
    """The bytes of each GOP's packets, without sound or the container's own."""
    probe = "ffprobe -v error -select_streams v -show_entries packet=size -of json"
    packets = json.loads(subprocess.check_output([*probe.split(), seed]))["packets"]
    sizes = [int(packet["size"]) for packet in packets]
    return [sum(sizes[at : at + GOP["h264"]]) for at in range(0, PERIOD, GOP["h264"])]


def share_at_most(text: str, figure: str, whole: int, limit: float) -> Judge:
    return lambda medians: at_most(text, medians[GOPFS][figure] / whole, limit)


def count_frames(watch: Watch, path: str) -> list[int]:
    with watch:
        return [json.loads(Path(path).read_bytes())["frames"]]


def count_packets(watch: Watch, video: str) -> list[int]:
    options = "-v error -count_packets -show_entries stream=nb_read_packets -of json"
    watch.discount(["ffprobe", "-version"])
    with watch:
        streams = json.loads(watch.run(["ffprobe", *options.split(), video]))["streams"]
    return [int(streams[0]["nb_read_packets"])]


def weighing_cache(mount: Setup) -> Setup:
    @contextmanager
    def setup(directory: Path, figures: Figures) -> Iterator[None]:
        with mount(directory, figures):
            yield
        kept = (directory / "cache").rglob("*")
        figures["cache"] = sum(path.stat().st_size for path in kept if path.is_file())

    return setup


def first_scan(bench: Bench) -> Iterator[Case]:
    """The first use of a local MKV and TS, against ffprobe."""
    for name in ("hour.mkv", "hour.ts"):
        video = hour(bench, name)
        mount = weighing_cache(mounts.gopfs(bench, video))
        yield Case(
            f"first use of a local hour of {CONTAINERS[name][0]}",
            "learning how many frames an hour of H.264 with sound has",
            [
                Contestant(GOPFS, count_frames, [(f"mnt/{name}/meta.json",)], mount),
                Contestant(FFPROBE, count_packets, [(str(video),)]),
            ],
            [
                time_within(1.2, FFPROBE),
                share_at_most(
                    "a cache under 0.01 of the file", "cache", video.stat().st_size, 0.01
                ),
            ],
        )


def container_frames(bench: Bench) -> Iterator[Case]:
    """64 random remote frames of MKV, WebM, TS, AVI and fragmented MP4, with the table cached."""
    numbers = Random(5).sample(range(60 * MINUTE), 64)
    for name, (title, _) in CONTAINERS.items():
        url, sizes = bench.url(hour(bench, name)), gop_sizes(seed_of(bench, name))
        needed = sum(sizes[number % PERIOD // GOP["h264"]] for number in numbers)
        picks = npy_picks([(name, number) for number in numbers])
        mount = mounts.gopfs(bench, url, seen=f"mnt/{name}/meta.json")
        yield Case(
            f"64 random remote frames of {title}",
            "opening an hour of video with sound and getting RGB arrays, after an earlier mount"
            " has read meta.json",
            [Contestant(GOPFS, files.load_frames, [(picks,)], mount)],
            [
                count_within(70, "requests"),
                share_at_most("at most 1.2 times their GOPs' bytes", "bytes", needed, 1.2),
            ],
        )


def first_fragment(bench: Bench) -> Iterator[Case]:
    """The first frame of a remote fragmented MP4 that has an index."""
    video = hour(bench, "fragmented.mp4")
    mount = mounts.gopfs(bench, bench.url(video))
    yield Case(
        "cold first frame of a remote fragmented hour",
        "opening an hour of H.264 with sound in 3,600 fragments, and getting its first frame",
        [Contestant(GOPFS, files.load_frames, [(npy_picks([(video, 0)]),)], mount)],
        [share_at_most("under 0.05 of its bytes", "bytes", video.stat().st_size, 0.05)],
    )


ROWS = [first_scan, container_frames, first_fragment]
