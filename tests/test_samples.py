"""Lists, ranges and batches of rows hold the frames that a model of the names picks of ffmpeg's."""

import math
import os
import random
import threading
import time
from bisect import bisect_left, bisect_right
from contextlib import closing, suppress
from fractions import Fraction
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from harness import EXHAUSTIVE
from harness.hour import FRAMES, HEIGHT, WIDTH, frame_numbers, hour
from harness.media import X264, encode, framemd5, pyav_frames
from harness.packs import NULL, PLACEHOLDER, Pack
from harness.pictures import assert_same, load, rgb
from harness.tables import History, small_videos

pytest_plugins = ["harness.minio"]

NAMES = 600 if EXHAUSTIVE else 50
SPELLINGS = [
    lambda time: f"{time!r}s",
    lambda time: f"{time:.6e}s",
    lambda time: f"{time:.9E}s",
    lambda time: f"{time * 1000:.3f}ms",
    lambda time: f"{np.float32(time)!s}s",
    lambda time: f"{time:.4f}s".lstrip("0"),
]


class Clock:
    """The manual's rules for times. `starts` has each frame's start, and then the video's end."""

    def __init__(self, starts):
        self.starts = starts

    def snapped(self, time):
        after = bisect_left(self.starts, time)
        near = min(self.starts[max(after - 1, 0) : after + 1], key=lambda start: abs(start - time))
        return near if abs(near - time) <= Fraction(1, 1000) else time

    def frame(self, time, nearest=False):
        starts = self.starts[:-1]
        if nearest:
            return min(range(len(starts)), key=lambda n: abs(starts[n] - time))
        return bisect_right(starts, self.snapped(time)) - 1

    def first_from(self, time):
        return bisect_left(self.starts, self.snapped(time))

    def spell(self, pick, frame):
        """A time in that frame as some program prints it, and its exact value."""
        start, end = self.starts[frame : frame + 2]
        time = start + (end - start) * pick.choice([0, 0, Fraction(pick.randrange(1, 88, 3), 101)])
        text = pick.choice(SPELLINGS)(float(time))
        return text, Fraction(text.rstrip("ms")) / (1000 if text.endswith("ms") else 1)


def chosen(pick, first, end):
    """An option that chooses from a range, and what it chooses."""
    step, count = pick.randint(1, 12), pick.randint(1, 12)
    gap = Fraction(end - 1 - first, max(count - 1, 1))
    return pick.choice(
        [
            ("", list(range(first, end))),
            (f"@step={step}", list(range(first, end, step))),
            (f"@count={count}", [first + int(n * gap + Fraction(1, 2)) for n in range(count)]),
        ]
    )


def random_list(pick, clock):
    nearest, items, frames = pick.random() < 0.5, [], []
    for frame in pick.choices(range(len(clock.starts) - 1), k=pick.randint(1, 8)):
        if items and pick.random() < 0.5:
            items.append(f"{frame:0{pick.randint(1, 4)}}")
            frames.append(frame)
        else:
            text, time = clock.spell(pick, frame)
            items.append(text)
            frames.append(clock.frame(time, nearest))
    comma = "," if len(items) == 1 or pick.random() < 0.2 else ""
    return f"frames/{','.join(items)}{comma}", ["@nearest"] * nearest, frames


def random_range(pick, clock):
    total = len(clock.starts) - 1
    first = pick.randrange(total - 2)
    end = pick.randint(first + 2, total)
    texts, times = [first, end], [clock.starts[first], clock.starts[end]]
    if pick.random() < 0.5:
        texts[0], times[0] = clock.spell(pick, first)
        if end < total:
            texts[1], times[1] = clock.spell(pick, end)
    name = f"clips/{texts[0]}-{texts[1] if end < total else ''}"
    if pick.random() < 0.6:
        option, frames = chosen(pick, *map(clock.first_from, times))
        return name, [option], frames
    fps, nearest = pick.choice(["2", "0.5", "7.3", "30", "4.5e1"]), pick.random() < 0.3
    count = math.ceil((times[1] - times[0]) * Fraction(fps))
    moments = [times[0] + n / Fraction(fps) for n in range(count)]
    frames = [
        clock.frame(t, nearest) for t in moments if clock.snapped(t) < clock.snapped(times[1])
    ]
    return name, [f"@fps={fps}", "@nearest" * nearest], frames


@pytest.mark.parametrize("name", ["h264_open.mp4", "vfr.mp4", "cut_midgop.mp4"])
def test_random_names_hold_the_frames_that_they_say(mount, corpus, name):
    video, pick = mount(corpus / name), random.Random(name)
    frames = list(pyav_frames(corpus / name))
    starts = [(frame.pts - frames[0].pts) * frame.time_base for frame in frames]
    end = Fraction(video.json("meta.json")["duration"]).limit_denominator(10**6)
    clock = Clock([*starts, end])
    pixels = {
        "": rgb(corpus / name, frames[0].width, frames[0].height),
        "@24x17": rgb(corpus / name, 24, 17, scale=True),
    }
    for _ in range(NAMES):
        path, options, numbers = pick.choice([random_list, random_range, random_range])(pick, clock)
        size = pick.choice(list(pixels))
        path += "".join(pick.sample([*options, size], len(options) + 1)) + ".npy"
        assert_same(load(video / path), pixels[size][numbers], path)
    assert video.log == ""


def shown(path):
    return frame_numbers(np.load(path).reshape(-1, HEIGHT, WIDTH, 3)[..., 1])


@pytest.mark.parametrize(
    ("name", "frames"),
    [
        ("frames/1.49e-09s,-0.0s,-1e-7s,1E+2s,.5s.npy", [0, 0, 0, 3000, 15]),
        ("frames/12.4999s@nearest.npy", [375]),
        ("frames/12.49s,12.48s,0.05s,3599.99s@nearest.npy", [375, 374, 1, FRAMES - 1]),
        ("clips/0-@count=3.npy", [0, FRAMES // 2, FRAMES - 1]),
        ("clips/7-9@count=4.npy", [7, 7, 8, 8]),
        ("clips/7-90@count=1.npy", [7]),
        ("clips/7-90@step=9223372036854775807.npy", [7]),
        ("clips/10s-20s@fps=2.npy", list(range(300, 600, 15))),
        ("clips/0.033s-0.2s@fps=30.npy", [1, 2, 3, 4, 5]),
        ("clips/0s-0.30000001192092896s@fps=10.npy", [0, 3, 6]),
        ("clips/10.01s-10.02s@fps=2.npy", [300]),
        ("clips/3598s-@fps=1.npy", [FRAMES - 60, FRAMES - 30]),
        ("clips/30-32@fps=60.npy", [30, 30, 31, 31]),
        ("clips/1.01s-1.09s@nearest.npy", [30, 31, 32]),
    ],
)
def test_the_edges_of_choosing(gopfs, tmp_path, name, frames):
    (tmp_path / "a.npy").write_bytes(gopfs.cat(hour("30"), name))
    assert shown(tmp_path / "a.npy") == frames


def test_a_choice_of_millions_takes_no_memory(mount):
    video = mount(hour("30"))
    array = np.load(video / "clips/0-@fps=3000.npy", mmap_mode="r")
    assert len(array) == pytest.approx(100 * FRAMES, abs=3)
    assert frame_numbers(array[5_000_050:5_000_051, ..., 1]) == [50_000]
    del array
    assert video.stats()["node_memory"] < 10_000


def test_a_name_may_have_1024_bytes(gopfs, mount):
    numbers = list(range(100, 355))
    name = f"frames/0{','.join(map(str, numbers))}.npy"
    assert len(name) == len("frames/") + 1024
    video = mount(hour("30"))
    assert shown(video / name) == numbers
    assert gopfs.cat(hour("30"), name) == (video / name).read_bytes()
    done = gopfs("cat", hour("30"), name.replace("/", "/0"), status=1)
    assert "the limit is 1024" in done.stderr


def test_the_log_says_what_is_wrong_with_a_name_but_not_with_a_probe(gopfs, mount):
    video = mount(hour("30"))
    for name in ".hidden", "Thumbs.db", "7.npy.tmp", f"{FRAMES}.npy":
        assert not (video / "frames" / name).exists()
    assert video.log == ""
    advice = {
        "clips/12-15s.mp4": "12s-15s",
        "frames/7.jpeg": ".jpg",
        "frames/7@224.npy": "@224x224",
        "frames/7,108000.npy": "item 2 of the list: out of range",
        "clips/0s-3601s@fps=1.npy": "the video ends at 3600",
    }
    for name, words in advice.items():
        with pytest.raises(FileNotFoundError):
            (video / name).stat()
        line = video.log.splitlines()[-1]
        assert name in line
        assert words in line
        assert gopfs("cat", hour("30"), name, status=1).stderr.strip() == line


RUNS = [(9, 1, 20), (25, 0, 0), (5, 0, 25), (8, 2, 3), (2, NULL, 0), (1, PLACEHOLDER, 0), (4, 3, 0)]
ROWS = [(video, first + n) for count, video, first in RUNS for n in range(count)]
ALIKE = 47  # These rows have frames of one size.


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    return [
        encode(
            folder / f"{n}.mp4",
            f"-vf hue=h={n * 90} {X264}:keyint=8",
            frames=30,
            size=size,
            audio="-c:a aac",
        )
        for n, size in enumerate(["64x48", "64x48", "64x48", "32x96"])
    ]


@pytest.fixture(scope="module")
def pack(videos):
    parts = Pack([video.read_bytes() for video in videos], [b""] * len(videos), RUNS)
    return parts.write(videos[0].with_name("a.video"))


def random_batch(pick, rows):
    """A selection of those rows with any choice, and the rows that it means."""
    if pick.random() < 0.5:
        numbers = pick.choices(rows, k=pick.randint(1, 20))
        return ",".join(map(str, numbers)) + ",", numbers
    first = pick.choice(rows)
    end = first + 1
    while end in rows and pick.random() < 0.95:
        end += 1
    option, numbers = chosen(pick, first, end)
    return f"{first}-{end}{option}", numbers


def test_random_batches_hold_their_rows(mount, pack, videos):
    tree, pick = mount(pack), random.Random(1)
    natural = [rgb(video, 64, 48) for video in videos[:3]]
    scaled = [rgb(video, 20, 12, scale=True) for video in videos]
    with_frames = [row for row, (video, _) in enumerate(ROWS) if video >= 0]
    for _ in range(NAMES):
        size, pixels, rows = pick.choice(
            [("", natural, range(ALIKE)), ("@20x12", scaled, with_frames)]
        )
        name, numbers = random_batch(pick, rows)
        expected = np.stack([pixels[ROWS[row][0]][ROWS[row][1]] for row in numbers])
        assert_same(load(tree / f"rows/{name}{size}.npy"), expected, name)
    assert_same(load(tree / "rows/50-.npy"), rgb(videos[3], 32, 96)[:4])
    assert tree.log == ""


def test_a_batch_can_be_a_y4m_or_a_sheet(mount, pack, videos):
    tree = mount(pack)
    hashes = [framemd5(video) for video in videos]
    assert framemd5(tree / "rows/40,0,9.y4m") == [hashes[2][4], hashes[1][20], hashes[0][0]]
    assert load(tree / "rows/40,0,51@50x50@fit=cover.jpg").shape == (100, 100, 3)


def test_consecutive_frames_are_a_clip(gopfs, mount, pack, videos):
    tree = mount(pack)
    assert framemd5(tree / "rows/30-38.mp4") == framemd5(videos[0])[21:29]
    for ending in ".mp4", "@mono.wav", "@step=2@encode.mp4", "@fps=10.npy":
        assert (
            gopfs.cat(pack, f"rows/2-8{ending}") == (tree / f"1/clips/22-28{ending}").read_bytes()
        )
    assert os.readlink(tree / "rows/2@x8@crop=9x9+1+1.y4m").endswith("/22@x8@crop=9x9+1+1.y4m")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("3,47.npy", "row 47 has no frame: its kind is null"),
        ("49-52@8x8.npy", "row 49 has no frame: its kind is placeholder"),
        ("3,54.npy", "row 54 is out of range"),
        ("50-55@step=3.npy", "the rows end at 54"),
        ("3,9,50.npy", "row 3 is 64x48, but row 50 is 32x96"),
        ("3,50@32x.npy", "row 3 is 32x24, but row 50 is 32x96"),
        ("5-12.mp4", "consecutive frames of one video, and row 9"),
    ],
)
def test_a_batch_that_cannot_be_made_says_which_row_is_at_fault(mount, pack, name, cause):
    tree = mount(pack)
    with pytest.raises(FileNotFoundError):
        (tree / "rows" / name).stat()
    assert cause in tree.log


def test_a_batch_with_a_size_is_found_without_its_videos(mount, serve, pack):
    server = serve(pack.parent)
    tree = mount(server.url(pack))
    server.reset()
    assert (tree / "rows/0,9,40,50@20x10.npy").stat().st_size == 128 + 4 * 600
    assert (tree / "rows/0-47@crop=20x10+1+1.npy").stat().st_size == 128 + 47 * 600
    assert server.stats()["requests"] == 0


def test_heat_counts_a_batch_in_its_videos(mount, pack):
    tree = mount(pack)
    for name in "rows/0,10.npy", "rows/10.npy", "rows/7-12.npy", "000002/clips/0-9@step=8.npy":
        load(tree / name)
    lines = tree.json_lines(".gopfs/heat.jsonl")
    assert [(n["path"], n["video"], n["first_frame"], n["frames"], n["reads"]) for n in lines] == [
        ("000000", 0, 1, 1, 2),
        ("000000", 0, 0, 3, 1),
        ("000001", 1, 20, 1, 1),
        ("000001", 1, 27, 2, 1),
        ("000002", 2, 0, 1, 1),
        ("000002", 2, 8, 1, 1),
    ]


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """Eight packs; one more that replaces a few rows; then NULL rows and a deleted one."""
    folder = tmp_path_factory.mktemp("table")
    history = History(folder, small_videos(folder), columns=["camera"], partitioned=False)
    for _ in range(8):
        history.append(rows=4)
    history.replace_video("id >= 2 and id < 7")
    history.append_without_video()
    history.delete("id = 10")
    return history


def test_batches_of_a_table_equal_pypaimons_rows(mount, history, tmp_path):
    values = {row: value for row, value in history.read()["camera"].items() if value}
    pixels = {}
    for data in {data for data, _ in values.values()}:
        (tmp_path / "v.mp4").write_bytes(data)
        pixels[data] = rgb(tmp_path / "v.mp4", 32, 32)
    tree, pick = mount(history.path), random.Random(2)
    rows = tree / "latest/camera/rows"
    for _ in range(NAMES):
        name, numbers = random_batch(pick, sorted(values))
        expected = np.stack([pixels[values[row][0]][values[row][1]] for row in numbers])
        assert_same(load(rows / f"{name}.npy"), expected, name)
    data, first = values[2]
    assert_same(rgb(rows / "2-5.mp4", 32, 32), pixels[data][first : first + 3])
    assert all((tree / line["path"]).is_dir() for line in tree.json_lines(".gopfs/heat.jsonl"))

    null = max(values) + 1
    causes = {
        "8-12": "row 10 has no frame: its kind is deleted",
        "11-": f"row {null} has no frame: its kind is null",
        "0,9999": "no row id 9999",
    }
    for name, cause in causes.items():
        assert not (rows / f"{name}.npy").exists()
        assert cause in tree.log


class Gate(BaseHTTPRequestHandler):
    """Passes requests on to MinIO, but holds each pack's first until all have been asked for."""

    def log_message(self, *_):
        pass

    def do_GET(self):
        if self.path.endswith(".video") and self.path not in self.server.packs:
            self.server.packs.add(self.path)
            with suppress(threading.BrokenBarrierError):
                self.server.barrier.wait()
        with closing(HTTPConnection(self.server.upstream)) as connection:
            connection.request("GET", self.path, headers=self.headers)
            reply = connection.getresponse()
            self.send_response_only(reply.status)
            for name, value in reply.getheaders():
                if name.lower() not in ("connection", "transfer-encoding"):
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.read())


def test_a_batch_waits_for_all_its_packs_at_once(gopfs, history, bucket, monkeypatch):
    files = [file for file in history.path.rglob("*") if file.is_file()]
    bucket.put_all({f"t/{file.relative_to(history.path)}": file for file in files})
    values = history.read()["camera"]
    name = f"latest/camera/rows/12-{max(row for row in values if values[row]) + 1}@8x8.npy"
    expected = gopfs.cat(history.path, name)
    with ThreadingHTTPServer(("127.0.0.1", 0), Gate) as gate:
        gate.upstream, gate.packs = bucket.minio.host, set()
        gate.barrier = threading.Barrier(7, timeout=10)
        threading.Thread(target=gate.serve_forever, args=[0.01]).start()
        try:
            monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{gate.server_port}")
            assert gopfs.cat(bucket.uri("t/"), name) == expected
        finally:
            gate.shutdown()
    assert len(gate.packs) == 7
    assert not gate.barrier.broken


@pytest.fixture(scope="module")
def gops_of_8(tmp_path_factory):
    """Every picture refers to the one before, so none can be skipped."""
    options = f"{X264}:keyint=8:scenecut=0:bframes=0"
    return encode(tmp_path_factory.mktemp("gops") / "a.mp4", options, frames=96)


@pytest.mark.parametrize(
    ("name", "pictures"),
    [("frames/5,90,3,5,88", 6 + 3), ("clips/8-24@step=4", 5 + 5), ("clips/0-", 96)],
)
def test_a_sample_decodes_each_picture_once(mount, gops_of_8, name, pictures):
    video = mount(gops_of_8)
    np.load(video / f"{name}@320x240.npy")
    assert video.stats()["pictures"] == pictures


@pytest.mark.concurrent
@pytest.mark.parametrize("count", [3, 8])
def test_an_announced_sample_is_ready_before_it_is_read(mount, serve, gops_of_8, count):
    """The kernel reads the first megabyte, which is all of three frames."""
    keyframes = [80, 0, 40, 8, 64, 24, 88, 48][:count]
    server = serve(gops_of_8.parent)
    video = mount(server.url(gops_of_8))
    path = video / f"frames/{','.join(map(str, keyframes))}@320x240.npy"
    path.stat()
    assert video.stats()["pictures"] == 0
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_WILLNEED)
    deadline = time.monotonic() + 30
    while video.stats()["pictures"] < count:
        assert time.monotonic() < deadline
        time.sleep(0.01)
    server.reset()
    assert_same(np.load(path), rgb(gops_of_8, 320, 240, scale=True)[keyframes])
    assert (video.stats()["pictures"], server.stats()["requests"]) == (count, 0)


@pytest.mark.concurrent
def test_a_sample_streams_through_a_budget_of_a_fifth_its_size(mount, gops_of_8):
    video = mount(gops_of_8, memory="16M")
    expected = rgb(gops_of_8, 640, 480, scale=True)
    with (video / "clips/0-@640x480.npy").open("rb") as file:
        file.read(128)
        for frame in expected:
            assert file.read(frame.nbytes) == frame.tobytes()
            stats = video.stats()
            assert stats["memory"] <= stats["memory_limit"]
    assert video.stats()["pictures"] == len(expected)
