"""The Python package, with no mount."""

from collections.abc import Iterator
from pathlib import Path
from random import Random

from .. import in_process
from ..bench import Bench
from ..inputs import MINUTE, TITLES
from ..model import GOPFS, Case, Contestant
from ..targets import ahead_of, ahead_of_peers
from .frames import frame_peers, new_video_picks
from .samples import BATCH, MINUTES, ONE, local_batch_peers, random_batches, remote_batch_peers


def python_frames(bench: Bench) -> Iterator[Case]:
    """Single random local frames in Python, against torchcodec."""
    for codec, count, factor in (("av1", 256, 1.05), ("h264", 64, 1.4)):
        video, sample = str(bench.inputs.video(codec, MINUTES)), str(bench.inputs.seed(codec))
        numbers = Random(4).sample(range(MINUTES * MINUTE), count)
        ours = video, [(f"frames/{n}.npy", n) for n in numbers], sample, ["meta.json"], 1
        yield Case(
            f"Python: {count} random local frames, {TITLES[codec]}",
            "getting RGB arrays from a video that is open, with one decoding thread on both sides",
            [
                Contestant(GOPFS, in_process.load_frames, [ours]),
                *frame_peers([[(video, n) for n in numbers]], sample, kept=True),
            ],
            [ahead_of_peers(factor)],
        )


def python_batches(bench: Bench) -> Iterator[Case]:
    """Batches of 32 random frames in Python, local and remote, against torchcodec."""
    video, sample = bench.inputs.video("av1", MINUTES), str(bench.inputs.seed("av1"))
    batches, url = random_batches(8, 16), bench.url(video)
    for place, source, peers, judge in (
        ("local", str(video), local_batch_peers(video, batches, sample), ahead_of_peers(1.7)),
        ("remote", url, remote_batch_peers(url, batches, sample, [1]), ahead_of(10, ONE)),
    ):
        yield Case(
            f"Python: {len(batches)} batches of {BATCH} random {place} frames, {TITLES['av1']}",
            f"as for `{place}-batches`",
            [Contestant(GOPFS, in_process.load_batches, [(source, batches, sample)]), *peers],
            [judge],
        )


def python_videos(bench: Bench) -> Iterator[Case]:
    """A new local video for each frame in Python, against torchcodec."""
    picks, sample = new_video_picks(bench), str(bench.inputs.seed("av1"))
    paths = [(f"{Path(video).name}/frames/{number}.npy", number) for video, number in picks]
    folder = str(Path(picks[0][0]).parent)
    yield Case(
        f"Python: a frame from each of {len(picks)} local videos, {TITLES['av1']}",
        "opening each two-minute video and getting one RGB array",
        [
            Contestant(GOPFS, in_process.load_frames, [(folder, paths, sample)]),
            *frame_peers([picks], sample, kept=False),
        ],
        [ahead_of(1.2, "approximate")],
    )


ROWS = [python_frames, python_batches, python_videos]
