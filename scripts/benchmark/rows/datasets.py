"""LeRobot datasets: shuffled batches with two cameras, state and action."""

from collections.abc import Iterator
from pathlib import Path
from random import Random

from .. import datasets, mounts
from ..bench import Bench
from ..datasets import Layout
from ..model import GOPFS, Case, Contestant, Judge, Setup
from ..peers import lerobot
from ..targets import ahead_of, count_within, share_within

LOADERS, BATCH, BATCHES = 4, 32, 12
LAYOUT = Layout(episodes=200, frames=300, per_file=(60, 50))
ON_DISK, ON_RCLONE = "LeRobotDataset on disk", "LeRobotDataset on rclone mount"


def dataset(bench: Bench) -> Path:
    """AV1 with GOP 2, in eight files of ten minutes."""
    root = bench.inputs.cached(
        "lerobot-200",
        lambda out: datasets.write_dataset(out, bench.inputs.video("av1", 10), LAYOUT),
    )
    for video in root.glob("videos/*/*/*.mp4"):
        video.read_bytes()
    return root


def shares(batches: int, loaders: int) -> list[list[list[int]]]:
    """The batches of each loader."""
    rows = iter(Random(7).sample(range(LAYOUT.episodes * LAYOUT.frames), loaders * batches * BATCH))
    return [[[next(rows) for _ in range(BATCH)] for _ in range(batches)] for _ in range(loaders)]


def stock(
    name: str, root: Path | str, batches: int, setup: Setup | None = None, loaders: int = LOADERS
) -> Contestant:
    shards = [(str(root), LAYOUT, share) for share in shares(batches, loaders)]
    contestant = Contestant(name, lerobot.load_batches, shards, lerobot=True)
    contestant.setup = setup or contestant.setup
    return contestant


def on_rclone(bench: Bench, batches: int, loaders: int = LOADERS) -> Contestant:
    root = dataset(bench)
    return stock(ON_RCLONE, f"mnt/{root.name}", batches, mounts.rclone(bench, root), loaders)


def loader_case(
    bench: Bench, place: str, batches: int, peer: Contestant, judges: list[Judge]
) -> Case:
    source = bench.url(dataset(bench)) if place == "remote" else str(dataset(bench))
    sample, loaders = str(bench.inputs.seed("av1")), len(peer.shards)
    ours = [
        Contestant(
            name,
            datasets.load_batches,
            [(source, LAYOUT, share, sample, floats) for share in shares(batches, loaders)],
        )
        for name, floats in ((GOPFS, True), (f"{GOPFS}, frames left as uint8", False))
    ]
    return Case(
        f"LeRobot, {place}: {loaders} loaders, each {batches} shuffled batches of {BATCH}",
        f"two cameras as float32, state and action, of {LAYOUT.episodes} episodes, AV1, GOP 2;"
        " gopfs's time includes opening the dataset, and LeRobotDataset's doesn't",
        [*ours, peer],
        judges,
    )


def lerobot_local(bench: Bench) -> Iterator[Case]:
    """Shuffled batches of a LeRobot dataset on disk, against LeRobotDataset."""
    peer = stock(ON_DISK, dataset(bench), BATCHES)
    yield loader_case(bench, "local", BATCHES, peer, [ahead_of(1.3, ON_DISK)])


def lerobot_remote(bench: Bench) -> Iterator[Case]:
    """The same from the server, against LeRobotDataset on disk."""
    peer = stock(ON_DISK, dataset(bench), BATCHES)
    yield loader_case(bench, "remote", BATCHES, peer, [ahead_of(1, ON_DISK)])


def lerobot_rclone(bench: Bench) -> Iterator[Case]:
    """The same from the server, against LeRobotDataset on rclone mount."""
    judges = [ahead_of(5, ON_RCLONE), share_within(0.2, "bytes", ON_RCLONE)]
    # More loaders than cores hide the stock loader's waits.
    for loaders in (LOADERS // 2, LOADERS):
        yield loader_case(bench, "remote", BATCHES, on_rclone(bench, BATCHES, loaders), judges)


def lerobot_cold(bench: Bench) -> Iterator[Case]:
    """The requests for the first sample of a cold remote dataset."""
    long = Layout(episodes=2000, frames=300, per_file=(500, 400))
    large = bench.inputs.cached(
        "lerobot-2000", lambda out: datasets.write_dataset(out, bench.inputs.tiny(150_000), long)
    )
    for root, layout in ((dataset(bench), LAYOUT), (large, long)):
        row = layout.episodes * layout.frames * 2 // 3
        prefix = f"s3://{root.relative_to(bench.inputs.root)}/"
        for place, source in (("HTTP", bench.url(root)), ("S3", prefix)):
            shards = [(source, bench.server, row)]
            yield Case(
                f"LeRobot: the first sample of {layout.episodes} episodes, by {place}",
                "opening the dataset, and getting a row's values and two frames",
                [Contestant(GOPFS, datasets.load_first_sample, shards, expected=[row, 3, 3])],
                [count_within(15, "requests")],
            )


ROWS = [lerobot_local, lerobot_remote, lerobot_rclone, lerobot_cold]
