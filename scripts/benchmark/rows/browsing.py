"""Looking at a dataset in a browser."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

from chromium import open_browser

from .. import mounts
from ..bench import Bench
from ..inputs import ffmpeg
from ..model import GOPFS, Case, Contestant
from ..targets import count_within
from ..watch import Watch

VIDEOS, A_PAGE = 1000, 24
THUMBNAILS = "Array.from(document.images).filter((image) => image.naturalWidth).length"


def first_page_served(watch: Watch, gopfs: str, source: str) -> list[int]:
    command = [gopfs, "serve", source, "--cache-dir", "cache"]
    with open_browser() as browser:
        with watch:
            server = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
            assert server.stdout
            try:
                browser.open(server.stdout.readline().strip())
                browser.wait()
            finally:
                server.terminate()
        server.wait()
        return [browser.evaluate(THUMBNAILS)]


def first_page_mounted(watch: Watch, page: str) -> list[int]:
    with open_browser() as browser:
        with watch:
            browser.open(Path(page).absolute().as_uri())
            browser.wait()
        return [browser.evaluate(THUMBNAILS)]


def first_page(bench: Bench) -> Iterator[Case]:
    """The first page of a remote pack of 1,000 videos in Chromium, with its thumbnails."""
    seed = bench.inputs.seed("h264")
    video = bench.inputs.cached(
        "h264-3s.mp4", lambda out: ffmpeg("-i", seed, "-c copy -frames:v 90", out)
    )
    pack = bench.inputs.pack(video, VIDEOS)
    url, page = bench.url(pack), f"mnt/{pack.name}/index.html"
    ways = {
        "gopfs serve": Contestant(GOPFS, first_page_served, [(bench.gopfs, url)]),
        "a mount": Contestant(GOPFS, first_page_mounted, [(page,)], mounts.gopfs(bench, url)),
    }
    for way, contestant in ways.items():
        contestant.expected = [A_PAGE]
        yield Case(
            f"first page of a remote pack of {VIDEOS:,} videos, from {way}",
            f"from nothing fetched until a running browser has all {A_PAGE} thumbnails",
            [contestant],
            [count_within(2, "seconds")],
        )


ROWS = [first_page]
