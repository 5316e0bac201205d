"""Loader processes that read random rows of a pack, as training does."""

from collections.abc import Iterator
from random import Random

from .. import files, mounts
from ..bench import Bench
from ..inputs import MINUTE, TITLES
from ..model import GOPFS, Case, Contestant
from ..peers import paimon
from ..targets import ahead_of_peers

LOADERS, BATCH, VIDEOS, MINUTES = 4, 16, 2, 10


def loader_case(bench: Bench, codec: str, remote: bool, batches: int, factor: float) -> Case:
    video, frames = bench.inputs.video(codec, MINUTES), MINUTES * MINUTE
    pack = bench.inputs.pack(video, VIDEOS)
    location = bench.url(pack) if remote else str(pack)
    stored, sample = bench.inputs.stored(video, VIDEOS, location), str(bench.inputs.seed(codec))
    rows = Random(6).sample(range(VIDEOS * frames), LOADERS * BATCH * batches)
    shares = [rows[loader::LOADERS] for loader in range(LOADERS)]
    ours = [([(f"mnt/{pack.name}/rows/{r}.npy", r % frames) for r in share],) for share in shares]
    theirs = [([(stored[r // frames], r % frames) for r in s], sample, BATCH) for s in shares]
    return Case(
        f"{len(rows)} random rows, {LOADERS} loaders, {TITLES[codec]},"
        f" {'remote' if remote else 'local'}",
        f"opening a pack of {VIDEOS} videos of {MINUTES} minutes and getting RGB arrays; pypaimon"
        f" is given the rows' descriptors, and reads batches of {BATCH}",
        [
            Contestant(GOPFS, files.load_frames, ours, mounts.gopfs(bench, location)),
            Contestant("pypaimon", paimon.frames, theirs),
        ],
        [ahead_of_peers(factor)],
    )


def loaders_gop2(bench: Bench) -> Iterator[Case]:
    """Four loaders on a pack of GOP 2, remote and local, against pypaimon."""
    yield loader_case(bench, "av1", remote=True, batches=4, factor=2)
    yield loader_case(bench, "av1", remote=False, batches=6, factor=1.5)


def loaders_gop30(bench: Bench) -> Iterator[Case]:
    """The same for GOP 30, where decoding dominates."""
    for remote in (True, False):
        yield loader_case(bench, "h264", remote, batches=2, factor=1.3)


ROWS = [loaders_gop2, loaders_gop30]
