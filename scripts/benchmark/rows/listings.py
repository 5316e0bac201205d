"""Listing a large directory."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

from .. import files, mounts
from ..bench import Bench
from ..model import GOPFS, Case, Contestant
from ..targets import time_within

COUNT = 100_000


def make_empty_files(folder: Path) -> None:
    folder.mkdir()
    for number in range(COUNT):
        (folder / f"{number:06d}.mp4").touch()


def listing(bench: Bench) -> Iterator[Case]:
    """Listing 100,000 GOPs, by name and with ls -l, against a disk's directory."""
    video, folder = bench.inputs.tiny(COUNT), bench.inputs.cached("names", make_empty_files)
    disk = subprocess.check_output(["df", "--output=fstype", folder], text=True).split()[-1]
    ours, mount = f"mnt/{video.name}/gops", mounts.gopfs(bench, video)
    for title, job, factor in (
        ("listing", files.list_names, 1.5),
        ("ls -l of", files.list_long, 2),
    ):
        yield Case(
            f"{title} {COUNT:,} GOPs",
            f"the first listing on a fresh mount, opening included; {disk} has its own in memory",
            [Contestant(GOPFS, job, [(ours,)], mount), Contestant(disk, job, [(str(folder),)])],
            [time_within(factor, disk)],
        )


ROWS = [listing]
