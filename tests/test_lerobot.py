"""LeRobot datasets, judged by what LeRobotDataset returned for them, and by ffmpeg."""

import errno
import io
import json
import os
import pickle
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image

from benchmark.datasets import CAMERAS, Layout, write_dataset
from harness import ROOT
from harness.lerobot import FRONT, TOUCH, WRIST, Dataset
from harness.media import X264, encode, ffmpeg, ffprobe, framemd5
from harness.package import FOLDER, package
from harness.pictures import assert_same, rgb
from harness.program import environment
from harness.server import Server

FROM, TO = (f"videos/{FRONT}/{end}_timestamp" for end in ("from", "to"))
FRAME = 1 / 30


@pytest.fixture(params=["v2.1", "v3.0"])
def dataset(request, tmp_path):
    return Dataset(tmp_path, request.param)


@pytest.fixture
def v2(tmp_path):
    return Dataset(tmp_path, "v2.1")


@pytest.fixture
def v3(tmp_path):
    return Dataset(tmp_path, "v3.0")


@pytest.fixture
def s3(server, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", server.base)
    return server


def assert_episode(tree, dataset, number, at=""):
    rows = dataset.rows_of(number)
    dataset.assert_rows(tree.read(f"{at}episodes/{number}/data.jsonl"), rows)
    dataset.assert_rows(tree.read(f"{at}rows/{rows.start}-{rows.stop}.jsonl"), rows)
    for camera in (FRONT, WRIST):
        for path in (
            f"episodes/{number:06}/{camera}/clips/0-.npy",
            f"rows/{camera}/{rows.start}-{rows.stop}.npy",
        ):
            dataset.assert_frames(tree.array(at + path), camera, rows)


def assert_all(source, dataset, at="", but=None, **options):
    with package.open(source, **options) as tree:
        for number, episode in enumerate(dataset.episodes):
            if number != but:
                assert json.loads(tree.read(f"{at}episodes/{number}/episode.json")) == episode
                assert_episode(tree, dataset, number, at)


def refusal(source, path):
    with package.open(source) as tree, pytest.raises(OSError) as failure:
        tree.read(path)
    assert failure.value.errno != errno.ENOENT
    return str(failure.value)


def test_episodes_and_rows_equal_lerobots(dataset):
    assert_all(dataset.root, dataset)


def test_v2_0_is_read_as_v2_1(v2):
    with v2.info() as info:
        info["codebase_version"] = "v2.0"
    assert_all(v2.root, v2)


@pytest.mark.parametrize(
    ("source", "at"),
    [("{}/dataset", ""), ("{}/dataset/", ""), ("s3://dataset", ""), ("s3://lake", "robots/a/")],
)
def test_a_remote_dataset(dataset, s3, tmp_path, source, at):
    shutil.copytree(dataset.root, tmp_path / "lake/robots/a")
    assert_all(source.format(s3.base), dataset, at, no_sign_request=True)


@pytest.mark.concurrent
def test_a_shuffled_batch_by_several_readers_of_a_mount(v3, server, mount):
    mounted = mount(server.url("dataset"))

    def read(seed):
        rows = np.random.default_rng(seed).integers(len(v3.rows), size=100).tolist()
        names = ",".join(map(str, rows))
        v3.assert_rows((mounted / f"rows/{names}.jsonl").read_text(), rows)
        v3.assert_frames(np.load(mounted / f"rows/{WRIST}/{names}.npy"), WRIST, rows)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(read, range(4)))


def test_a_mount_lists_its_own_entries_and_ours(v3, mount):
    mounted = mount(v3.root.parent) / "dataset"
    assert sorted(os.listdir(mounted)) == sorted([*os.listdir(v3.root), "episodes", "rows"])
    assert os.listdir(mounted / "episodes") == [f"{n:06}" for n in range(7)]
    assert os.listdir(mounted / "episodes/3") == [FRONT, WRIST, "episode.json", "data.jsonl"]
    assert os.listdir(mounted / "rows") == [FRONT, WRIST, TOUCH]
    row = v3.rows_of(3)[2]
    link = os.readlink(mounted / f"rows/{FRONT}/{row}@8x8.png")
    assert link == f"../../episodes/000003/{FRONT}/frames/2@8x8.png"
    v3.assert_rows(json.dumps(json.loads((mounted / f"rows/{row}.json").read_text())), [row])
    for name in ("episodes/7", "rows/70.json", f"rows/{FRONT}/70.npy", "rows/0.npy", "rows/x"):
        assert not (mounted / name).exists()


def test_own_entries_keep_their_names(v3):
    (v3.root / "episodes").write_text("mine")
    (v3.root / "%episodes").mkdir()
    with package.open(v3.root) as tree:
        assert {"episodes", "%episodes", "%%episodes", "rows"} < set(tree.listdir())
        assert tree.read("episodes") == b"mine"
        assert len(tree.listdir("%%episodes")) == 7
        v3.assert_frames(tree.array(f"rows/{FRONT}/33.npy")[None], FRONT, [33])


@pytest.mark.parametrize("text", ['{"name": "other"}', "no JSON", '{"codebase_version": "v1.6"}'])
def test_another_info_json_makes_no_dataset(gopfs, tmp_path, text):
    (tmp_path / "meta").mkdir()
    (tmp_path / "meta/info.json").write_text(text)
    done = gopfs("ls", tmp_path)
    assert done.stdout.split() == [".gopfs", "meta"]
    assert ("v1.6 is not supported" in done.stderr) == ("v1.6" in text)


def test_times_count_from_the_episodes_start(v3):
    rows, camera = v3.rows_of(2), f"episodes/2/{FRONT}"
    with package.open(v3.root) as tree:
        for name, frames in {
            "frames/0.1s,0s,0.13s@nearest.npy": [3, 0, 4],
            "clips/0.1s-0.2s.npy": [3, 4, 5],
            "clips/0-@count=2.npy": [0, -1],
            "clips/0-@fps=15.npy": range(0, len(rows), 2),
        }.items():
            v3.assert_frames(tree.array(f"{camera}/{name}"), FRONT, [rows[n] for n in frames])
        for name in (f"frames/{len(rows)}.npy", f"frames/{len(rows) / 30}s.npy"):
            with pytest.raises(FileNotFoundError):
                tree.read(f"{camera}/{name}")
        with pytest.raises(FileNotFoundError, match=f"row {rows.stop} starts others"):
            tree.read(f"rows/{FRONT}/{rows.start}-{rows.stop + 1}.mp4")


def test_an_episode_that_starts_inside_a_gop_is_cut_exactly(tmp_path):
    video = encode(
        tmp_path / "a.mp4", f"{X264}:keyint=8", frames=39, size="32x32", audio="-c:a aac"
    )
    write_dataset(tmp_path / "set", video, Layout(3, 13, (3, 3)))
    camera, expected = f"episodes/1/{FRONT}", framemd5(video)[13:26]
    with package.open(tmp_path / "set") as tree:

        def saved(name):
            (path := tmp_path / name.replace("/", "-")).write_bytes(tree.read(f"{camera}/{name}"))
            return path

        assert_same(tree.array(f"{camera}/clips/0-.npy"), rgb(video, 32, 32)[13:26])
        clip = saved("video.mp4")
        assert framemd5(clip) == expected
        assert framemd5(*(saved(f"gops/{n}") for n in tree.listdir(f"{camera}/gops"))) == expected
        gops = [json.loads(line) for line in tree.read(f"{camera}/gops.jsonl").splitlines()]
        assert [(gop["first_frame"], gop["frames"]) for gop in gops] == [(0, 3), (3, 8), (11, 2)]
        meta = json.loads(tree.read(f"{camera}/meta.json"))
        assert (meta["frames"], meta["gops"], meta["bytes"]) == (13, 3, clip.stat().st_size)
        assert meta["source"]["first_frame"] == 13
        tree.read(f"rows/{FRONT}/20,21.npy")
        heat = [json.loads(line) for line in tree.read(".gopfs/heat.jsonl").splitlines()]
        counted = {(line["path"], line["first_frame"], line["frames"]) for line in heat}
        assert (f"episodes/000001/{FRONT}", 20, 2) in counted
        shown = ffprobe(clip, "-select_streams v -show_entries frame=pts")["frames"]
        listed = json.loads(tree.read(f"{camera}/frames.json"))["frames"]
        assert [frame["pts"] for frame in listed] == [frame["pts"] for frame in shown]
        whole = f"videos/{FRONT}/chunk-000/file-000.mp4"
        for ours, theirs in (("0-.wav", "13-26.wav"), ("2-5.mp4", "15-18.mp4")):
            assert tree.read(f"{camera}/clips/{ours}") == tree.read(f"{whole}/clips/{theirs}")


def test_depth_keeps_its_bits(tmp_path):
    depth = np.random.default_rng(0).integers(4096, size=(6, 32, 32)).astype("<u2")
    ffmpeg(
        "-f rawvideo -pix_fmt gray12le -s 32x32 -r 30 -i - -c:v libx265",
        "-x265-params lossless=1:keyint=2:log-level=none:pools=none",
        video := tmp_path / "depth.mp4",
        input=depth.tobytes(),
    )
    write_dataset(tmp_path / "set", video, Layout(2, 3, (2, 2)))
    with package.open(tmp_path / "set") as tree:
        assert_same(tree.array(f"rows/{FRONT}/5,0,3.luma.npy"), depth[[5, 0, 3]])
        assert_same(tree.array(f"episodes/1/{FRONT}/frames/1.luma.npy"), depth[4])


def test_an_image_column_gives_its_files(dataset):
    with package.open(dataset.root) as tree:
        for row, expected in enumerate(dataset.pictures[TOUCH]):
            image = Image.open(io.BytesIO(tree.read(f"rows/{TOUCH}/{row}.png")))
            assert_same(np.array(image), expected)
        with pytest.raises(FileNotFoundError, match=r"ROW\.png"):
            tree.read(f"rows/{TOUCH}/0.jpg")


def test_what_json_lacks_is_null(v3):
    v3.edit_rows(lambda row: row.update(action=[np.nan, np.inf, -np.inf, 0.1]))
    with package.open(v3.root) as tree:
        action = json.loads(tree.read("rows/5.json"))["action"]
    assert action == [None, None, None, float(np.float32(0.1))]


def test_newer_versions_name_the_column_of_tasks(v3):
    path = v3.root / "meta/tasks.parquet"
    pq.write_table(pq.read_table(path).rename_columns(["task_index", "task"]), path)
    assert_all(v3.root, v3)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_metadata_as_windows_saves_it(v2, encoding):
    for name in ("info.json", "episodes.jsonl", "tasks.jsonl"):
        path = v2.root / "meta" / name
        path.write_text(path.read_text() + "\n", encoding, newline="\r\n")
    assert_all(v2.root, v2)


def test_the_datasets_own_paths_are_used_and_stay_inside(v2):
    for number, path in enumerate(sorted(v2.root.glob("data/*/*.parquet"))):
        path.rename(v2.root / f"{{{number // 3}}} {number:02}.pq")
    with v2.info() as info:
        info["data_path"] = "./{{{episode_chunk}}} {episode_index:02d}.pq"
    assert_all(v2.root, v2)
    for path, cause in {
        "../dataset/{{0}} 00.pq": "no path inside the dataset",
        f"{v2.root}/{{{{0}}}} 00.pq": "no path inside the dataset",
        "{episode_index!r}": "data_path: it has a field",
    }.items():
        with v2.info() as info:
            info["data_path"] = path
        assert cause in refusal(v2.root, "rows/0.json")


def test_rows_that_start_later_than_their_video(v2):
    """As where the idle start of each episode was dropped."""
    for path in v2.root.glob("data/*/*.parquet"):
        pq.write_table(pq.read_table(path).slice(2), path)
    v2.edit_episodes(lambda episode: episode.update(length=episode["length"] - 2))
    with v2.info() as info:
        info["total_frames"] -= 14
    kept = [row for number in range(7) for row in v2.rows_of(number)[2:]]
    with package.open(v2.root) as tree:
        v2.assert_rows(tree.read("rows/0-.jsonl"), kept)
        v2.assert_frames(tree.array(f"rows/{FRONT}/0-.npy"), FRONT, kept)


def first_of_second_file(dataset):
    return pq.read_table(dataset.root / "data/chunk-000/file-001.parquet")["episode_index"][
        0
    ].as_py()


def test_the_converters_wrong_file_index_is_overcome(gopfs, v3):
    v3.add(number := first_of_second_file(v3), {"data/file_index": -1})
    assert_all(v3.root, v3)
    assert f"episode {number} lies in data file 1" in gopfs("verify", v3.root).stderr


@pytest.mark.parametrize("key", ["data/file_index", "dataset_from_index"])
def test_scrambled_offsets_are_overcome(v3, key):
    v3.edit_episodes(lambda episode: episode.update({key: episode["episode_index"] * 5 % 3}))
    assert_all(v3.root, v3)


@pytest.mark.parametrize("error", [-1e-9, 1e-9, -0.005, 0.005])
def test_the_nearest_frame_is_taken(v3, error):
    v3.edit_episodes(lambda episode: episode.update({FROM: episode[FROM] + error}))
    assert_all(v3.root, v3)


@pytest.mark.parametrize(
    ("amounts", "cause"),
    [
        ({FROM: 100, TO: 100}, "don't fit the video"),
        ({FROM: FRAME}, "don't fit its stretch"),
        ({FROM: -FRAME / 2, TO: -FRAME / 2}, "is due at"),
        ({f"videos/{FRONT}/file_index": 7}, "file-007.mp4"),
        ({"length": 1}, "its length is"),
        ({"length": -1}, "its length is"),
        ({"length": 1, "dataset_to_index": 1}, "is of episode 2"),
    ],
)
def test_an_episode_that_does_not_fit_is_refused_by_name(gopfs, v3, amounts, cause):
    v3.add(1, amounts)
    row = v3.rows_of(1)[0]
    for path in (f"episodes/1/{FRONT}/video.mp4", f"rows/{FRONT}/0,{row}.npy"):
        assert re.search(f"episode 1: .*{cause}", refusal(v3.root, path))
    assert_all(v3.root, v3, but=1)
    assert "episode 1: " in gopfs("verify", v3.root, status=1).stderr


def test_a_wrong_length_in_v2_moves_no_row_silently(v2):
    v2.add(5, {"length": -1})
    assert "episode 5: its length is" in refusal(v2.root, f"episodes/5/{FRONT}/frames/0.npy")
    assert "episode 6: " in refusal(v2.root, f"rows/{v2.rows_of(6)[0]}.json")
    with package.open(v2.root) as tree:
        assert_episode(tree, v2, 4)
        v2.assert_rows(tree.read("episodes/6/data.jsonl"), v2.rows_of(6))


@pytest.mark.parametrize(("frames", "fps", "cause"), [(3, 30, "don't fit"), (60, 25, "is due at")])
def test_a_short_or_slow_video_is_refused(gopfs, v2, frames, fps, cause):
    video = v2.root / f"videos/chunk-000/{FRONT}/episode_000002.mp4"
    video.unlink()
    encode(video, frames=frames, fps=fps, size="32x32")
    assert re.search(f"episode 2: .*{cause}", refusal(v2.root, f"episodes/2/{FRONT}/frames/0.npy"))
    lines = gopfs.json_lines("inspect", "--json", v2.root)
    assert [line["episode"] for line in lines if cause in line.get("error", "")] == [2]


@pytest.mark.parametrize("videos", ["dirs", "files"])
def test_rows_that_skip_and_repeat_frames_get_those_of_their_timestamps(dataset, server, videos):
    first = dataset.rows_of(1)[0]
    moves = {first + 2: 1, first + 3: 1, first + 6: -1}
    dataset.edit_rows(
        lambda row: row.update(timestamp=row["timestamp"] + FRAME * moves.get(row["index"], 0))
    )
    shown = [row + moves.get(row, 0) for row in range(len(dataset.rows))]
    for source in (dataset.root, server.url("dataset")):
        with package.open(source, videos=videos) as tree:
            dataset.assert_frames(tree.array(f"rows/{FRONT}/0-.npy"), FRONT, shown)
            dataset.assert_frames(tree.array(f"rows/{WRIST}/0-@step=2.npy"), WRIST, shown[::2])
            for row in moves:
                frame = tree.array(f"rows/{FRONT}/{row}.npy")
                dataset.assert_frames(frame[None], FRONT, [shown[row]])
    cause = refusal(dataset.root, f"episodes/1/{FRONT}/frames/2.npy")
    assert f"episode 1: its rows skip or repeat frames of the video, so only rows/{FRONT}/" in cause


def test_a_video_at_twice_the_rate_of_its_rows(gopfs, v2):
    video = v2.root / f"videos/chunk-000/{FRONT}/episode_000002.mp4"
    video.unlink()
    rows = v2.rows_of(2)
    encode(video, frames=2 * len(rows), fps=60, size="32x32")
    with package.open(v2.root) as tree:
        got = tree.array(f"rows/{FRONT}/{rows.start}-{rows.stop}.npy")
    assert_same(got, rgb(video, 32, 32)[::2])
    assert "episode 2: " in gopfs("verify", v2.root, status=1).stderr


@pytest.mark.parametrize("fps", [10, 50])
def test_timestamps_count_and_not_the_stated_fps(gopfs, dataset, fps):
    with dataset.info() as info:
        info["fps"] = fps
    with package.open(dataset.root) as tree:
        for number in range(7):
            assert_episode(tree, dataset, number)
    assert not any("error" in line for line in gopfs.json_lines("inspect", "--json", dataset.root))


def test_uneven_timestamps_that_the_video_shares(v2):
    rows = v2.rows_of(0)
    video = v2.root / f"videos/chunk-000/{FRONT}/episode_000000.mp4"
    ffmpeg(
        f"-y -f lavfi -i testsrc=s=32x32:r=30 -frames:v {len(rows)} -pix_fmt yuv420p",
        "-vf settb=1/1000,setpts=N*N*3+N*20 -fps_mode passthrough -enc_time_base 1/1000 -bf 0",
        video,
    )
    v2.edit_rows(lambda row: row.update(timestamp=(n := row["frame_index"]) * (n * 3 + 20) / 1000))
    with package.open(v2.root) as tree:
        for path in (f"episodes/0/{FRONT}/clips/0-.npy", f"rows/{FRONT}/0-{rows.stop}.npy"):
            assert_same(tree.array(path), rgb(video, 32, 32))


@pytest.mark.parametrize("error", [FRAME / 2, 100, np.nan])
def test_a_timestamp_without_a_frame_refuses_only_the_frames(v3, error):
    set_in_row(timestamp=3 * FRAME + error)(v3)
    assert re.search("episode 0: .*frame 3 is due", refusal(v3.root, f"rows/{FRONT}/4.npy"))
    with package.open(v3.root) as tree:
        v3.assert_rows(tree.read("rows/0-3.jsonl"), range(3))


def test_rows_need_no_frame_index(gopfs, dataset):
    for path in dataset.root.glob("data/*/*.parquet"):
        pq.write_table(pq.read_table(path).drop_columns("frame_index"), path)
    for row in dataset.rows:
        del row["frame_index"]
    assert_all(dataset.root, dataset)
    gopfs("verify", dataset.root)


def test_metadata_may_have_pythons_nan(v2):
    text = 'a "NaN" \\ -Infinity'
    with v2.info() as info:
        info["extra"] = [text, np.nan, np.inf, -np.inf]
    v2.edit_episodes(lambda episode: episode.update(tasks=[text], reward=np.nan))
    for episode in v2.episodes:
        episode["tasks"] = [text]
    assert_all(v2.root, v2)


def test_counts_may_be_written_as_reals(v2):
    for name in ("info.json", "episodes.jsonl", "tasks.jsonl"):
        path = v2.root / "meta" / name
        path.write_text(re.sub(r'(": \d+)(?=[,}])', r"\1.0", path.read_text()))
    assert_all(v2.root, v2)


def test_a_subset_of_the_episodes(v2):
    path = v2.root / "meta/episodes.jsonl"
    path.write_text("".join(path.read_text().splitlines(keepends=True)[2::2]))
    kept = [row for number in (2, 4, 6) for row in v2.rows_of(number)]
    with v2.info() as info:
        info |= {"total_episodes": 3, "total_frames": len(kept)}
    with package.open(v2.root) as tree:
        assert tree.listdir("episodes") == ["000002", "000004", "000006"]
        v2.assert_rows(tree.read("rows/0-.jsonl"), kept)
        v2.assert_frames(tree.array(f"rows/{FRONT}/0-.npy"), FRONT, kept)


def test_inspect_gives_a_line_an_episode_and_each_video_once(gopfs, dataset):
    lines = gopfs.json_lines("inspect", "--json", dataset.root)
    episodes = [e | {"path": f"episodes/{e['episode']:06}"} for e in dataset.episodes]
    assert lines[:7] == episodes
    videos = [str(path.relative_to(dataset.root)) for path in dataset.root.rglob("*.mp4")]
    assert sorted(line["path"] for line in lines[7:]) == sorted(videos)
    table = gopfs("inspect", dataset.root).stdout
    assert re.findall(r"episodes/(\d+)", table) == [f"{n:06}" for n in range(7)]


def test_verify_passes_a_sound_dataset(gopfs, dataset, server):
    count = 7 + len(list(dataset.root.rglob("*.mp4")))
    for source in (dataset.root, server.url("dataset")):
        done = gopfs("verify", source)
        assert (done.stdout, done.stderr) == (f"{count} ok, 0 failed\n", "")


def set_info(**values):
    def spoil(dataset):
        with dataset.info() as info:
            info |= values

    return spoil


def add(**amounts):
    return lambda dataset: dataset.add(2, amounts)


def set_in_row(**values):
    def change(row):
        if row["index"] == 3:
            row |= values

    return lambda dataset: dataset.edit_rows(change)


def cut(name):
    return lambda dataset: os.truncate(dataset.root / name, 1000)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (set_info(total_frames=71), "total_frames 71"),
        (set_info(total_episodes=8), "total_episodes 8"),
        (set_info(fps=0), "fps"),
        (add(dataset_from_index=1, dataset_to_index=1), "episode 2: dataset_from_index"),
        (add(**{FROM: -FRAME, TO: -FRAME}), "episode 2: .*before episode 1 ends"),
        (add(**{TO: FRAME}), "episode 2: .*frames of video"),
        (add(**{FROM: 0.003, TO: 0.003}), "episode 2: .*3.0 ms off"),
        (set_in_row(index=4), "episode 0: its row 3 has the index 4"),
        (set_in_row(frame_index=9), "episode 0: its row 3 has the frame_index 9"),
        (set_in_row(task_index=2), "episode 0: its task_index 2"),
        (cut("data/chunk-000/file-001.parquet"), "episode 6: .*file-001.parquet"),
        (cut("meta/episodes/chunk-000/file-001.parquet"), "episodes/chunk-000/file-001.parquet"),
        (cut("meta/info.json"), "info.json: not a JSON object"),
    ],
)
def test_verify_names_each_fault(gopfs, v3, spoil, cause):
    spoil(v3)
    assert re.search(cause, gopfs("verify", v3.root, status=1).stderr)


def test_the_first_sample_of_2000_remote_episodes_takes_15_requests(s3, tmp_path):
    seed = encode(tmp_path / "seed.mp4", f"{X264}:keyint=2", frames=50, size="16x16")
    ffmpeg("-stream_loop 199 -i", seed, "-c copy -movflags faststart", video := tmp_path / "a.mp4")
    write_dataset(tmp_path / "lake/set", video, Layout(2000, 10, (1000, 700)))
    frames, row = rgb(seed, 16, 16), 13_579
    # Without its slash a prefix takes a request more, which this server would answer with a page.
    for source, most in ((s3.url("lake/set"), 15), ("s3://lake/set/", 14)):
        s3.reset()
        with package.open(source, no_sign_request=True, cache_dir="") as tree:
            for camera in CAMERAS:
                assert_same(tree.array(f"rows/{camera}/{row}.npy"), frames[row % 50])
            assert json.loads(tree.read(f"rows/{row}.json"))["index"] == row
        assert s3.stats()["requests"] <= most, s3.ranges()


def test_the_many_files_of_a_list_are_fetched_together_and_once(tmp_path):
    video = encode(tmp_path / "a.mp4", f"{X264}:keyint=2", frames=40, size="16x16")
    write_dataset(tmp_path / "set", video, Layout(20, 2, (20, 20)))
    folder = tmp_path / "set/meta/episodes/chunk-000"
    episodes = pq.read_table(folder / "file-000.parquet")
    for number in range(20):
        pq.write_table(episodes.slice(number, 1), folder / f"file-{number:03}.parquet")
    with Server(tmp_path, delay_ms=20) as server:
        with package.open(server.url("set"), cache_dir="") as tree:
            assert len(tree.listdir("episodes")) == 20
            assert server.stats()["peak_concurrency"] > 1
            assert_same(tree.array(f"rows/{FRONT}/0-.npy"), rgb(video, 16, 16))
        fetched = [entry.path for entry in server.ranges() if "meta/episodes" in entry.path]
    assert len(fetched) == len(set(fetched)) == 20


def test_a_small_budget_and_a_pickle_change_nothing(v3, server):
    with package.open(server.url("dataset"), memory="16M") as tree:
        assert_episode(tree, v3, 0)
        assert_episode(pickle.loads(pickle.dumps(tree)), v3, 6)


def test_the_manuals_training_loop(v3):
    code = re.search("```python\n(.*?)```", (ROOT / "docs/datasets.md").read_text(), re.DOTALL)[1]
    first, last = v3.rows_of(3)[0], v3.rows_of(3)[-1]
    code += f"np.savez('windows', *data[{first + 1}], *data[{last - 2}])"
    done = subprocess.run(
        [sys.executable, "-c", code, v3.root],
        env=environment({"PYTHONPATH": str(FOLDER)}),
        cwd=v3.root.parent,
        stdout=subprocess.PIPE,
        check=True,
    )
    losses = [float(line) for line in done.stdout.split()]
    assert len(losses) == 3 and losses[2] < losses[0]
    with np.load(v3.root.parent / "windows.npz") as saved, package.open(v3.root) as tree:
        frames = tree.array(f"episodes/3/{FRONT}/frames/0,0,1@32x32.npy")
        assert_same(saved["arr_0"], frames)
        future = [v3.rows[min(last - 2 + step, last)]["action"] for step in range(8)]
        assert_same(saved["arr_3"], np.float32(future))


@pytest.mark.parametrize(
    ("version", "path"), [("v3.0", "rows/33.json"), ("v2.1", f"episodes/1/{FRONT}/video.mp4")]
)
def test_each_allocation_may_fail(gopfs, tmp_path, version, path):
    dataset = Dataset(tmp_path, version)
    (tmp_path / "empty").mkdir()
    command = [gopfs.path.parent / "tests/starve", "cat", dataset.root, path, "--cache-dir="]
    done = subprocess.run(command, cwd=tmp_path / "empty", capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-6000:]
    failed, recovered = map(int, done.stdout.split())
    assert failed > max(recovered, 10)
