"""The view of Paimon tables, against what pypaimon reads and against small models."""

import datetime
import json
import os
import shutil
from decimal import Decimal
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pytest
from pypaimon import CatalogFactory, Schema

from harness.media import ffmpeg
from harness.table_edits import change_fields, edit_json, edit_manifests, manifests
from harness.tables import (
    DEDICATED,
    History,
    live_files,
    open_table,
    read_columns,
    read_snapshot,
    small_videos,
    snapshot_ids,
)

pytest_plugins = ["harness.minio"]

DELETED = "deleted"


def names(folder):
    return sorted(os.listdir(folder))


def load(file):
    return json.loads(file.read_bytes())


def shown_value(column, row):
    """A row as the mount shows it. An array or a map is a dictionary by name."""
    about = load(column / f"rows/{row}.json")
    assert about["row"] == row
    link = column / f"rows/{row}{'.png' if about['kind'] == 'frame' else ''}"
    if about["kind"] in ("null", DELETED):
        assert not link.is_symlink() and not (column / f"rows/{row}.png").is_symlink()
        return None if about["kind"] == "null" else DELETED
    if about["kind"] == "frame":
        video = f"files/{about['file']}/{about['video']:06d}"
        assert os.readlink(link) == f"../{video}/frames/{about['frame']}.png"
        return (column / video / "video.mp4").read_bytes(), about["frame"]
    assert about["kind"] == "blob" and link.is_symlink()
    if link.is_dir():
        return {key_of(file.stem): file.read_bytes() for file in link.iterdir()}
    return link.read_bytes()


def key_of(stem):
    return int(stem) if stem.isdigit() else unquote(stem)


def expected_value(value):
    if not isinstance(value, list):
        return value
    pairs = value if value and isinstance(value[0], tuple) else enumerate(value)
    return {key: item for key, item in pairs if item is not None}


def check_snapshot(folder, columns):
    """`columns` is what pypaimon reads. A row that it leaves out must be deleted."""
    rows = load(folder / "snapshot.json")["nextRowId"]
    for name, values in columns.items():
        assert max(values, default=-1) < rows
        expected = [expected_value(values.get(row, DELETED)) for row in range(rows)]
        assert [shown_value(folder / name, row) for row in range(rows)] == expected, folder / name
        assert not (folder / f"{name}/rows/{rows}.json").exists()


def check_history(tree, history):
    ids = snapshot_ids(history.path)
    assert sorted(map(int, names(tree / "snapshots"))) == ids
    for snapshot in ids:
        check_snapshot(tree / f"snapshots/{snapshot}", history.read(snapshot))


def upload(bucket, path, prefix):
    files = [file for file in path.rglob("*") if file.is_file()]
    bucket.put_all({f"{prefix}/{file.relative_to(path)}": file for file in files})
    return bucket.uri(prefix)


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    return small_videos(tmp_path_factory.mktemp("videos"))


@pytest.fixture(scope="module")
def sample(videos, tmp_path_factory):
    """Five snapshots, of which the second has a tag. Tests change only copies of it."""
    history = History(tmp_path_factory.mktemp("warehouse"), videos, sites=["a/b=c d"])
    history.append(rows=4)
    history.replace_video("id >= 2 and id < 6")
    history.tag("train-1")
    history.update_blob("id = 3 or id = 9")
    history.append_without_video()
    history.delete("id = 1 or id = 13")
    return history


@pytest.fixture
def copy(sample, tmp_path):
    return shutil.copytree(sample.path, tmp_path / "lake/default.db/episodes")


@pytest.mark.parametrize("seed", range(3))
def test_every_row_of_every_snapshot_equals_pypaimons(mount, videos, tmp_path, seed):
    history = History(tmp_path, videos, seed, partitioned=seed > 0).play(9)
    history.delete()
    check_history(mount(history.path), history)


def test_the_tree_of_a_table(mount, sample):
    tree = mount(sample.path)
    assert names(tree) == [".gopfs", "latest", "snapshots", "tags"]
    assert os.readlink(tree / "latest") == "snapshots/5"
    assert names(tree / "tags") == ["train-1"]
    assert names(tree / "latest") == sorted([*DEDICATED, "snapshot.json"])
    assert names(tree / "latest/mask") == ["files", "rows"]
    assert names(tree / "latest/mask/rows") == []
    assert tree.json("tags/train-1/snapshot.json")["id"] == 2
    for snapshot in (1, 5):
        assert tree.json(f"snapshots/{snapshot}/snapshot.json") == read_snapshot(
            sample.path, snapshot
        )
        for column in DEDICATED:
            files = live_files(sample.path, snapshot).items()
            own = [
                name
                for name, file in files
                if file["_WRITE_COLS"] == [column] and name.endswith((".blob", ".video"))
            ]
            assert names(tree / f"snapshots/{snapshot}/{column}/files") == sorted(own)
    absent = "snapshots/0 snapshots/6 snapshots/x tags/x latest/id latest/mask/files/x.blob"
    absent += " latest/camera/rows/0 latest/camera/rows/1s.png latest/mask/rows/-1.json"
    assert not [name for name in absent.split() if os.path.lexists(tree / name)]
    malformed = [line.split(": ")[2] for line in tree.log.splitlines()]
    assert malformed == ["camera/rows/0", "camera/rows/1s.png"]


def test_a_row_is_its_frame_with_any_suffix(mount, sample, tmp_path):
    rows = mount(sample.path) / "latest/camera/rows"
    video, frame = sample.read()["camera"][4]
    (tmp_path / "v.mp4").write_bytes(video)
    raw = ffmpeg("-i", tmp_path / "v.mp4", "-pix_fmt rgb24 -f rawvideo -")
    pixels = np.frombuffer(raw, np.uint8).reshape(-1, 32, 32, 3)
    assert np.array_equal(np.load(rows / "0004.npy"), pixels[frame])
    assert np.load(rows / "4@8x6.luma.npy").shape == (6, 8)
    assert (rows / "4.jpg").read_bytes().startswith(b"\xff\xd8")


def test_null_is_a_value_and_a_placeholder_is_none(mount, videos, tmp_path):
    history = History(tmp_path, videos, columns=["mask"], partitioned=False)
    history.table.add([{"id": n, "site": "", "score": 0, "mask": b"old%d" % n} for n in range(5)])
    history.table.update("id = 1", {"mask": None})
    history.table.update("id = 0 or id = 3", {"mask": b"new"})
    tree = mount(history.path)
    shown = [shown_value(tree / "latest/mask", row) for row in range(5)]
    assert shown == [b"new", None, b"old2", b"new", b"old4"]
    assert (tree / "latest/mask/rows/2.jpg").read_bytes() == b"old2"
    check_history(tree, history)


@pytest.mark.parametrize(
    ("kind", "sites"),
    [
        (pa.string(), ["", "7 bytes", "8 bytes.", "50%#?:*", "Zürich", None]),
        (pa.int8(), [-128, 5]),
        (pa.int32(), [-1, 2**31 - 1, None]),
        (pa.int64(), [-(2**62), 0]),
        (pa.decimal128(5, 2), [Decimal("-1.50"), Decimal("0.05")]),
        (pa.timestamp("ms"), [datetime.datetime(2026, 1, 31, 8, 30, 5, 250_000)]),
        (pa.bool_(), [True, False]),
        (pa.date32(), [datetime.date(2026, 1, 31), datetime.date(1969, 12, 31)]),
    ],
    ids=lambda value: str(value) if isinstance(value, pa.DataType) else "",
)
def test_partitions(mount, videos, tmp_path, kind, sites):
    history = History(tmp_path, videos, columns=["mask"], site_type=kind)
    history.table.add([history.new_row(site) | {"mask": repr(site).encode()} for site in sites])
    check_history(mount(history.path), history)


def renamed(**changes):
    return lambda fields: [f | {"name": changes.get(f["name"], f["name"])} for f in fields]


def test_a_renamed_column_keeps_its_values(mount, sample, copy):
    schema = change_fields(copy, renamed(camera="front", mask="crops", crops="mask"))
    edit_json(schema, options=load(schema)["options"] | {"video-frame-field": "front"})
    tree, now = mount(copy), sample.read()
    assert names(tree / "latest") == ["crops", "front", "mask", "notes", "snapshot.json"]
    model = {"front": now["camera"], "crops": now["mask"], "mask": now["crops"]}
    check_snapshot(tree / "latest", model)
    check_snapshot(tree / "snapshots/4", sample.read(4))


def test_a_column_that_was_dropped_and_made_again_is_empty(mount, sample, copy):
    change_fields(
        copy, lambda fields: [f | {"id": 99} if f["name"] == "mask" else f for f in fields]
    )
    tree, now = mount(copy), sample.read()
    assert any(now["mask"].values())
    check_snapshot(tree / "latest", now | {"mask": dict.fromkeys(now["mask"])})
    assert names(tree / "latest/mask/files") == []
    check_snapshot(tree / "snapshots/4", sample.read(4))


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("snapshot.json", "snapshot%2Ejson"),
        ("a/b 50%", "a%2Fb 50%25"),
        ("..", "%2E%2E"),
        ("Tiefe ü", "Tiefe ü"),
    ],
)
def test_column_names_are_encoded_where_a_file_name_needs_it(mount, sample, copy, name, shown):
    change_fields(copy, renamed(mask=name))
    tree = mount(copy)
    assert names(tree / "latest") == sorted(["camera", shown, "crops", "notes", "snapshot.json"])
    check_snapshot(tree / "latest", {shown: sample.read()["mask"]})


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "zstandard"])
def test_every_avro_codec(mount, copy, codec):
    edit_manifests(copy, codec=codec)
    check_snapshot(mount(copy) / "latest", read_columns(open_table(copy), DEDICATED))


@pytest.mark.parametrize("hint", [None, "2", "77", "", "junk"])
def test_hints_may_be_stale(gopfs, copy, hint):
    for name in ("LATEST", "EARLIEST"):
        (copy / "snapshot" / name).unlink(missing_ok=True)
        if hint is not None:
            (copy / "snapshot" / name).write_text(hint)
    assert json.loads(gopfs.cat(copy, "latest/snapshot.json"))["id"] == 5
    assert gopfs("ls", copy, "snapshots").stdout.split() == ["1", "2", "3", "4", "5"]


def test_a_tag_outlives_its_snapshot(mount, sample, copy):
    for snapshot in (1, 2, 3):
        (copy / f"snapshot/snapshot-{snapshot}").unlink()
    tree = mount(copy)
    assert names(tree / "snapshots") == ["4", "5"]
    assert not (tree / "snapshots/2").exists()
    check_snapshot(tree / "tags/train-1", sample.read(2))


def test_latest_is_fixed_at_mount(mount, videos, tmp_path):
    history = History(tmp_path, videos, columns=["mask"]).play(1)
    tree = mount(history.path)
    assert names(tree / "snapshots") == ["1", "2"]
    history.append()
    assert os.readlink(tree / "latest") == "snapshots/2"
    check_snapshot(tree / "latest", history.read(2))
    assert os.readlink(mount(history.path) / "latest") == "snapshots/3"


def test_a_table_without_snapshots(gopfs, videos, tmp_path):
    path = History(tmp_path, videos).path
    (path / "snapshot").mkdir(exist_ok=True)
    assert gopfs("ls", path).stdout.split() == [".gopfs", "snapshots", "tags"]
    assert gopfs("ls", path, "snapshots").stdout == gopfs("ls", path, "tags").stdout == ""
    assert gopfs("inspect", path).stdout == "no videos\n"


def test_external_paths(mount, gopfs, videos, tmp_path):
    options = {
        "data-file.external-paths": f"file://{tmp_path}/elsewhere",
        "data-file.external-paths.strategy": "round-robin",
    }
    history = History(tmp_path / "lake", videos, options=options).play(3)
    assert list(tmp_path.glob("elsewhere/**/*.video")) and not list(history.path.rglob("*.video"))
    check_history(mount(history.path, "--external-paths"), history)
    assert "external_paths" in gopfs("verify", history.path, status=1).stderr


def keyed_table(warehouse):
    catalog = CatalogFactory.create({"warehouse": str(warehouse)})
    catalog.create_database("default", True)
    fields = pa.schema([pa.field("id", pa.int64(), False), ("name", pa.string())])
    schema = Schema.from_pyarrow_schema(fields, primary_keys=["id"], options={"bucket": "1"})
    catalog.create_table("default.keyed", schema, False)
    builder = catalog.get_table("default.keyed").new_batch_write_builder()
    writer = builder.new_write()
    writer.write_arrow(pa.Table.from_pylist([{"id": 1, "name": "a"}], fields))
    builder.new_commit().commit(writer.prepare_commit())
    return warehouse / "default.db/keyed"


def test_a_primary_key_table_is_refused_by_name(gopfs, tmp_path):
    path = keyed_table(tmp_path / "lake")
    (tmp_path / "mnt").mkdir()
    for command in (["mount", path, tmp_path / "mnt"], ["ls", path], ["verify", path]):
        refusal = gopfs(*command, status=1).stderr
        assert "primary" in refusal and str(path) in refusal


@pytest.mark.parametrize("damage", ["cut", "flip", "empty", "remove"])
def test_a_damaged_manifest_is_an_error_that_names_it(gopfs, sample, copy, damage):
    newest = max(manifests(copy), key=lambda file: file.stat().st_mtime_ns)
    data = newest.read_bytes()
    damaged = {"cut": data[:-20], "flip": data[:-1] + bytes([data[-1] ^ 1]), "empty": b""}
    newest.unlink()
    if damage in damaged:
        newest.write_bytes(damaged[damage])
    for command in (["cat", copy, "latest/mask/rows/0.json"], ["verify", copy]):
        assert newest.name in gopfs(*command, status=1).stderr
    assert json.loads(gopfs.cat(copy, "snapshots/1/camera/rows/0.json"))["kind"] == "frame"


@pytest.mark.parametrize("pattern", ["**/*.video", "manifest/manifest-list-*", "index/*"])
def test_a_missing_file_is_no_missing_row(mount, copy, pattern):
    for file in copy.glob(pattern):
        file.unlink()
    tree = mount(copy)
    with pytest.raises(OSError, match="Input/output error"):
        (tree / "latest/camera/rows/0.json").read_bytes()
    assert "No such file" in tree.log


def test_two_versions_with_one_sequence_number_are_an_error(gopfs, copy):
    edit_manifests(copy, lambda entry: entry["_FILE"].update(_MAX_SEQUENCE_NUMBER=1))
    for command in (["cat", copy, "latest/camera/rows/3.json"], ["verify", copy]):
        assert "sequence number" in gopfs(*command, status=1).stderr


def test_tables_in_a_directory(mount, gopfs, sample, copy):
    lake = copy.parents[1]
    keyed_table(lake)
    for name in ("schema", "snapshot", "tags"):
        (lake / "plain" / name).mkdir(parents=True)
    tree = mount(lake)
    check_snapshot(tree / "default.db/episodes/latest", sample.read())
    assert names(tree / "default.db/episodes") == ["latest", "snapshots", "tags"]
    assert tree.json("default.db/episodes/schema/schema-0")["id"] == 0
    assert names(tree / "plain") == ["schema", "snapshot", "tags"]
    assert "bucket-0" in names(tree / "default.db/keyed")
    assert "primary" in tree.log
    paths = [line["path"] for line in gopfs.json_lines("inspect", "--json", copy)]
    nested = [line["path"] for line in gopfs.json_lines("inspect", "--json", lake)]
    assert nested == [f"default.db/episodes/{path}" for path in paths]


def test_commands_see_each_file_of_the_latest_snapshot_once(mount, gopfs, sample):
    files = mount(sample.path) / "snapshots/5/camera/files"
    expected = sorted(f"{video.parent.name}/{video.name}" for video in files.glob("*/0*"))
    assert len({name.split("/")[0] for name in expected}) == 2
    paths = [line["path"] for line in gopfs.json_lines("inspect", "--json", sample.path)]
    assert sorted(paths) == [f"snapshots/5/camera/files/{name}" for name in expected]
    verified = gopfs("verify", "--decode", sample.path)
    assert verified.stdout.endswith(" ok, 0 failed\n") and verified.stderr == ""
    lines = gopfs.json_lines("keyframes", sample.path)
    assert list(dict.fromkeys(line.pop("path") for line in lines)) == paths
    packs = dict.fromkeys(next(sample.path.rglob(path.split("/")[-2])) for path in paths)
    assert lines == [line for pack in packs for line in gopfs.json_lines("keyframes", pack)]


@pytest.mark.parametrize("suffix", ["video", "blob"])
def test_verify_finds_a_damaged_file(gopfs, copy, suffix):
    victim = max(copy.rglob(f"*.{suffix}"), key=lambda file: file.stat().st_size)
    victim.write_bytes(b"\0" * 30 + victim.read_bytes()[30:])
    assert victim.name in gopfs("verify", copy, status=1).stderr


def test_verify_warns_of_sequence_numbers_that_hide_updates(mount, gopfs, videos, tmp_path):
    options = {"blob.target-file-size": "1 b"}
    history = History(tmp_path, videos, columns=["camera"], options=options)
    history.append(rows=5)
    assert max(file["_MAX_SEQUENCE_NUMBER"] for file in live_files(history.path).values()) > 2
    assert "sequence number" in gopfs("verify", history.path).stderr
    history.replace_video("id >= 0")
    check_history(mount(history.path), history)


def test_a_table_on_s3(mount, gopfs, bucket, sample):
    uri = upload(bucket, sample.path, "lake/default.db/episodes")
    tree = mount(uri)
    check_history(tree, sample)
    check_snapshot(tree / "tags/train-1", sample.read(2))
    assert gopfs("verify", f"{uri}/").stdout == gopfs("verify", sample.path).stdout
    lake = bucket.uri("lake/")
    check_snapshot(mount(lake) / "default.db/episodes/latest", sample.read())
    listed = gopfs("ls", lake, "default.db/episodes").stdout
    assert listed.split() == ["latest", "snapshots", "tags"]


def test_further_rows_of_an_open_file_cost_no_request(mount, bucket, sample):
    tree = mount(upload(bucket, sample.path, "t"))
    tree.json("latest/camera/rows/0.json")
    before = tree.stats()["requests"]
    kinds = [tree.json(f"latest/camera/rows/{row}.json")["kind"] for row in range(8)]
    assert kinds == ["frame", DELETED, *["frame"] * 6]
    assert tree.stats()["requests"] == before


def test_a_table_on_s3_with_more_partitions_than_a_page_of_names(gopfs, bucket, sample):
    uri = upload(bucket, sample.path, "t")
    bucket.put_all({f"t/day={day}/x": b"" for day in range(1001)})
    assert gopfs("ls", uri).stdout.split() == [".gopfs", "latest", "snapshots", "tags"]


def test_plain_s3_folders_are_not_searched_for_tables(mount, bucket):
    bucket.put_all({f"data/{folder}/note.txt": b"x" for folder in "abc"})
    tree = mount(bucket.uri("data/"))
    assert [names(tree / folder) for folder in "abc"] == [["note.txt"]] * 3
    assert tree.stats()["requests"] == 4
