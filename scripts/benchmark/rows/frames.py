"""Single frames as RGB arrays."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random

from .. import files, mounts
from ..bench import Bench
from ..inputs import MINUTE, TITLES
from ..marks import Pick
from ..model import GOPFS, Case, Contestant
from ..peers import ffmpeg, paimon, pyav, torch_codec
from ..targets import ahead_of_peers, count_within, share_within

PYAV_HTTP = "PyAV over HTTP"
SEEK_MODES = ("exact", "approximate")
# The range reader's first fetch: enough for a GOP and for what a demuxer buffers after it.
WINDOW = {"av1": 64 << 10, "h264": 256 << 10}
FFMPEG_FRAMES = 4


def npy_picks(picks: Sequence[Pick]) -> list[Pick]:
    return [(f"mnt/{Path(video).name}/frames/{number}.npy", number) for video, number in picks]


def remote_contestants(
    bench: Bench, video: Path, codec: str, numbers: list[int]
) -> list[Contestant]:
    """gopfs and every peer, each with one reader that starts knowing nothing."""
    url, sample, window = bench.url(video), str(bench.inputs.seed(codec)), WINDOW[codec]
    (stored,) = bench.inputs.stored(video, 1, bench.url(bench.inputs.pack(video)))
    picks = [(url, number) for number in numbers]
    on_mount = [(f"mnt/{video.name}", number) for number in numbers]
    rows = [(stored, number) for number in numbers]
    few, rough = picks[:FFMPEG_FRAMES], (picks, sample, "approximate")
    return [
        Contestant(GOPFS, files.load_frames, [(npy_picks(picks),)], mounts.gopfs(bench, url)),
        Contestant("pypaimon", paimon.frames, [(rows, sample, len(rows))]),
        Contestant("torchcodec over HTTP", torch_codec.frames, [rough], torch=True),
        Contestant("torchcodec, range reader", torch_codec.frames, [(*rough, window)], torch=True),
        Contestant(PYAV_HTTP, pyav.frames, [(picks, sample)]),
        Contestant("PyAV, range reader", pyav.frames, [(picks, sample, window)]),
        Contestant(
            "PyAV on rclone", pyav.frames, [(on_mount, sample)], mounts.rclone(bench, video)
        ),
        Contestant("ffmpeg -ss", ffmpeg.frames, [(few,)], scale=len(picks) // len(few)),
    ]


def remote_frames(bench: Bench) -> Iterator[Case]:
    """64 random remote frames of GOP 2, against every peer."""
    numbers = Random(3).sample(range(10 * MINUTE), 64)
    yield Case(
        f"64 random remote frames, {TITLES['av1']}",
        "opening ten minutes of video and getting RGB arrays, one after another; pypaimon gets"
        f" them as one batch, torchcodec seeks approximately, and ffmpeg's first {FFMPEG_FRAMES}"
        " are scaled up",
        remote_contestants(bench, bench.inputs.video("av1", 10), "av1", numbers),
        [ahead_of_peers(), share_within(0.1, "bytes", PYAV_HTTP)],
    )


def first_frame(bench: Bench) -> Iterator[Case]:
    """The first frame that is asked of a remote one-hour video, against every peer."""
    video, again = bench.inputs.hour(), "gopfs, metadata cached"
    ours, *peers = remote_contestants(bench, video, "h264", [30 * MINUTE + 15])
    remount = mounts.gopfs(bench, bench.url(video), seen=f"mnt/{video.name}/meta.json")
    yield Case(
        "cold first frame of a remote hour",
        "opening an hour of H.264 with sound, and getting a frame from the middle of a GOP halfway"
        " through; for cached metadata, an earlier mount has read meta.json",
        [ours, Contestant(again, ours.job, ours.shards, remount), *peers],
        [ahead_of_peers(), ahead_of_peers(2, again)],
    )


def frame_peers(shares: list[list[Pick]], sample: str, kept: bool) -> list[Contestant]:
    """torchcodec in each mode, with a process for each share. `kept`: it has opened the video."""
    return [
        Contestant(
            f"torchcodec, {mode}",
            torch_codec.frames,
            [(share, sample, mode, 0, kept) for share in shares],
            torch=True,
        )
        for mode in SEEK_MODES
    ]


def local_contestants(
    bench: Bench, codec: str, shares: list[list[Pick]], seen: bool, kept: bool
) -> list[Contestant]:
    """`seen`: gopfs has opened the videos. `kept`: torchcodec has too."""
    videos = sorted({video for share in shares for video, _ in share})
    before = [f"mnt/{Path(video).name}/meta.json" for video in videos if seen]
    ours = [(npy_picks(share), before) for share in shares]
    return [
        Contestant(GOPFS, files.load_frames, ours, mounts.gopfs(bench, *videos)),
        *frame_peers(shares, str(bench.inputs.seed(codec)), kept),
    ]


def local_frames(bench: Bench) -> Iterator[Case]:
    """Random frames of a local video, against torchcodec."""
    for codec, count, factor in (("av1", 128, 0.8), ("h264", 32, 1)):
        video = str(bench.inputs.video(codec, 10))
        for readers in (1, 2):
            picks = [(video, n) for n in Random(4).sample(range(10 * MINUTE), count * readers)]
            shares = [picks[reader::readers] for reader in range(readers)]
            yield Case(
                f"{len(picks)} random local frames, {TITLES[codec]}, {readers}"
                f" reader{'s' * (readers > 1)}",
                "getting RGB arrays from a video that is open, with one decoding thread a reader",
                local_contestants(bench, codec, shares, seen=True, kept=True),
                [ahead_of_peers(factor)],
            )


def new_video_picks(bench: Bench) -> list[Pick]:
    random = Random(5)
    videos = bench.inputs.copies(bench.inputs.video("av1", 2), 32)
    return [(str(video), random.randrange(2 * MINUTE)) for video in videos]


def new_videos(bench: Bench) -> Iterator[Case]:
    """Local frames with a new video for each sample, against torchcodec."""
    picks = new_video_picks(bench)
    for seen, epoch, timed in (
        (False, "first", "opening each two-minute video and getting one RGB array"),
        (True, "later", "the same, but the mount has met the videos; torchcodec opens each anew"),
    ):
        yield Case(
            f"a frame from each of 32 local videos, {TITLES['av1']}, {epoch} epoch",
            timed,
            local_contestants(bench, "av1", [picks], seen, kept=False),
            [ahead_of_peers(3)],
        )


def page_cache(bench: Bench) -> Iterator[Case]:
    """What frames that were read once leave in the kernel's cache."""
    video = bench.inputs.video("av1", 10)
    picks = npy_picks([(video, number) for number in Random(7).sample(range(10 * MINUTE), 2000)])
    yield Case(
        "2,000 local frames read once",
        "numpy.load of each; the figure is the growth of Cached in /proc/meminfo",
        [Contestant(GOPFS, files.leave_pages, [(picks,)], mounts.gopfs(bench, video))],
        [count_within(63, "MiB in the page cache")],
    )


ROWS = [remote_frames, first_frame, local_frames, new_videos, page_cache]
