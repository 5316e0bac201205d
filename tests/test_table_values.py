"""The Parquet columns of Paimon tables, as `rows/N.json` and `.jsonl`, against pypaimon."""

import datetime
import json
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pyarrow as pa
import pypaimon.multimodal as paimon
import pytest
from pypaimon.schema.data_types import AtomicType
from pypaimon.schema.schema_change import SchemaChange

from harness.package import package
from harness.parquet import exactly, random_value, shown_rows
from harness.program import Gopfs
from harness.table_edits import change_fields
from harness.tables import History, live_files, read_snapshot, small_videos, snapshot_ids

pytest_plugins = ["harness.minio"]


class Table:
    def __init__(self, warehouse, rows, **settings):
        self.connection = paimon.connect(options={"warehouse": str(warehouse)})
        self.table = self.connection.create_table("episodes", schema=rows.schema, **settings)
        self.path = warehouse / "default.db/episodes"
        self.table.add(rows)

    alter = History.alter


def live_rows(table, snapshot=None, dedicated=()):
    """pypaimon's rows by id, as gopfs must show them."""
    options = {"scan.snapshot-id": str(snapshot)} if snapshot else {}
    raw = table.raw_table.copy(options)
    names = [name for name in raw.field_names if name not in dedicated]
    reader = raw.new_read_builder().with_projection([*names, "_ROW_ID"])
    rows = shown_rows(reader.new_read().to_arrow(reader.new_scan().plan().splits()))
    return {row.pop("_ROW_ID"): row for row in rows}


def lines(tree, name, snapshot="latest"):
    return [json.loads(line) for line in tree.read(f"{snapshot}/rows/{name}").splitlines()]


def check_rows(source, expected, end, snapshot="latest"):
    with package.open(source) as tree:
        for row in range(end + 1):
            if row in expected:
                assert exactly(lines(tree, f"{row}.json", snapshot)) == exactly([expected[row]])
            else:
                with pytest.raises(FileNotFoundError, match=f"row.* {row}"):
                    lines(tree, f"{row}.json", snapshot)
        batch = random.Random(0).choices(list(expected), k=32)
        found = lines(tree, ",".join(map(str, batch)) + ".jsonl", snapshot)
        assert found == [expected[row] for row in batch]
        for first in (row for row in expected if row - 1 not in expected):
            stop = next(row for row in range(first, end + 1) if row not in expected)
            found = lines(tree, f"{first}-{stop}.jsonl", snapshot)
            assert found == [expected[row] for row in range(first, stop)]


def check_latest(table):
    """Also through the program, which may have sanitizers."""
    expected = live_rows(table.table)
    check_rows(table.path, expected, len(expected))
    whole = Gopfs().json_lines("cat", table.path, "latest/rows/0-.jsonl")
    assert whole == [expected[row] for row in range(len(expected))]


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    folder = tmp_path_factory.mktemp("history")
    history = History(folder, small_videos(folder, 1), 3, columns=("camera", "mask"))
    for step in ["append", "update_normal_column", "append_without_video", "delete", "append"]:
        getattr(history, step)()
    history.update_normal_column("id >= 2")
    history.update_blob("id = 3")
    history.update_normal_column("id = 3")
    return history


def test_each_snapshot_has_the_rows_that_pypaimon_reads(history):
    for snapshot in snapshot_ids(history.path):
        expected = live_rows(history.table, snapshot, history.columns)
        end = read_snapshot(history.path, snapshot)["nextRowId"]
        check_rows(history.path, expected, end, f"snapshots/{snapshot}")
    assert len(expected) < end and len({row["score"] for row in expected.values()}) > 2


def test_a_mount_has_frames_and_labels_and_lists_what_it_did(mount, history):
    tree = mount(history.path)
    expected = live_rows(history.table, dedicated=history.columns)
    assert tree.json("latest/rows/0.json") == expected[0]
    assert (tree / "latest/camera/rows/0.png").is_file()
    assert sorted(file.name for file in (tree / "latest").iterdir()) == [
        *("camera", "mask", "snapshot.json")
    ]
    assert list((tree / "latest/rows").iterdir()) == []
    assert tree.json_lines(f"latest/rows/{'0,' * 400}.jsonl") == [expected[0]] * 400


def test_wrong_names_say_what_is_wrong(history):
    expected = live_rows(history.table, dedicated=history.columns)
    deleted = next(row for row in range(history.rows) if row not in expected)
    causes = {
        "0-.jsonl": f"row {deleted} is deleted",
        f"0,{deleted}.jsonl": f"row {deleted} is deleted",
        "0-999.jsonl": f"the rows end at {history.rows}",
        "0,1.json": "100-164.jsonl",
        "0-2@step=2.jsonl": "100-164.jsonl",
        "0.png": "camera's directory",
        "2-2.jsonl": "empty",
        "99999999999999999999.json": "no row",
    }
    with package.open(history.path) as tree:
        for name, cause in causes.items():
            with pytest.raises(FileNotFoundError, match=cause):
                lines(tree, name)


def test_every_type(tmp_path):
    kinds = [
        *(pa.bool_(), pa.int8(), pa.int16(), pa.int32(), pa.int64(), pa.float32(), pa.float64()),
        *(pa.string(), pa.binary(), pa.date32(), pa.time32("ms"), pa.decimal128(30, 4)),
        *(pa.timestamp("s"), pa.timestamp("ms"), pa.timestamp("us", "UTC"), pa.timestamp("ns")),
        *(pa.list_(pa.list_(pa.float32())), pa.map_(pa.int32(), pa.string())),
        pa.struct([("at", pa.date32()), ("boxes", pa.list_(pa.struct([("x", pa.int32())])))]),
    ]
    pick = random.Random(0)
    fields = [pa.field(f"c{n}", kind) for n, kind in enumerate(kinds)]
    rows = [{field.name: random_value(pick, field, 0.2) for field in fields} for _ in range(20)]
    check_latest(Table(tmp_path, pa.Table.from_pylist(rows, pa.schema(fields))))


def test_partition_keys_of_every_type(tmp_path):
    moment = datetime.datetime(1969, 7, 20, 20, 17, 40, 123000)
    keys = {
        "text": ['a/"b"', "Zürich, second floor", None],
        "flag": [True, False, None],
        "small": pa.array([-3, 0, None], pa.int16()),
        "real": pa.array([0.1, -2, None], pa.float32()),
        "price": pa.array([Decimal("-0.05"), Decimal(12), None], pa.decimal128(9, 2)),
        "day": [moment.date(), datetime.date(2031, 2, 28), None],
        "at": pa.array([moment, datetime.datetime(2024, 2, 29), None], pa.timestamp("ms")),
    }
    check_latest(Table(tmp_path, pa.table({"id": range(3), **keys}), partitioned=list(keys)))


def test_renamed_added_and_dropped_columns_and_members(tmp_path):
    poses = [[{"x": n, "y": -n, "z": 0.5}, None] for n in range(3)]
    table = Table(tmp_path, pa.table({"id": range(3), "a": [*"xyz"], "b": [7, 8, 9], "p": poses}))
    table.alter(
        SchemaChange.rename_column("a", "label"),
        SchemaChange.drop_column("b"),
        SchemaChange.rename_column(["p", "element", "z"], "w"),
        SchemaChange.drop_column(["p", "element", "x"]),
    )
    table.alter(
        SchemaChange.add_column("b", AtomicType("INT")),
        SchemaChange.add_column("a", AtomicType("STRING")),
        SchemaChange.add_column(["p", "element", "x"], AtomicType("STRING")),
    )
    pose = pa.struct([("y", pa.int64()), ("w", pa.float64()), ("x", pa.string())])
    new_poses = pa.array([[(1, 2.0, "s")]], pa.list_(pose))
    table.table.add(pa.table({"id": [3], "label": ["l"], "p": new_poses, "b": [1], "a": ["A"]}))
    check_latest(table)
    with package.open(table.path) as tree:
        assert lines(tree, "1.json", "snapshots/1") == [{"id": 1, "a": "y", "b": 8, "p": poses[1]}]
        pose = [{"y": -1, "w": 0.5, "x": None}, None]
        assert lines(tree, "1.json") == [{"id": 1, "label": "y", "p": pose, "b": None, "a": None}]


def test_an_update_follows_its_column_through_a_rename(tmp_path):
    """pypaimon 2.1.0 looks an update's columns up by their present names, so a model judges."""
    table = Table(tmp_path, pa.table({"id": range(3), "a": [0] * 3, "b": [1] * 3}))
    table.table.update("id = 1", {"a": 5})
    table.alter(SchemaChange.rename_column("a", "c"), SchemaChange.rename_column("b", "a"))
    table.table.add([{"id": 3, "c": 6, "a": 7}])
    expected = [(0, 0, 1), (1, 5, 1), (2, 0, 1), (3, 6, 7)]
    check_rows(table.path, {n: {"id": n, "c": c, "a": a} for n, c, a in expected}, 4)


def test_changed_types(tmp_path):
    changes = [
        (pa.array([-7], pa.int32()), "BIGINT"),
        (pa.array([2**24 + 1], pa.int32()), "FLOAT"),
        (pa.array([2**53 + 1]), "DOUBLE"),
        (pa.array([0.1], pa.float32()), "DOUBLE"),
        (pa.array([0.1234567891234]), "FLOAT"),
        (pa.array([12]), "STRING"),
        (pa.array([True]), "STRING"),
        (pa.array([datetime.date(2024, 2, 29)]), "STRING"),
        (pa.array([12], pa.int16()), "DECIMAL(12, 2)"),
        (pa.array([Decimal("1.5")], pa.decimal128(4, 1)), "DECIMAL(20, 3)"),
        (pa.array([1500], pa.timestamp("ms")), "TIMESTAMP(6)"),
    ]
    table = Table(tmp_path, pa.table({f"c{n}": old for n, (old, _) in enumerate(changes)}))
    retype = SchemaChange.update_column_type
    table.alter(*(retype(f"c{n}", AtomicType(new)) for n, (_, new) in enumerate(changes)))
    table.table.add([dict.fromkeys(f"c{n}" for n in range(len(changes)))])
    check_latest(table)
    table.alter(retype("c4", AtomicType("INT")))
    table.table.add([dict.fromkeys(f"c{n}" for n in range(len(changes)))])
    with package.open(table.path) as tree, pytest.raises(OSError, match=r"c4.*DOUBLE to INT"):
        lines(tree, "0.json")


@pytest.mark.parametrize("options", [{}, {"vector.file.format": "parquet"}])
def test_vectors(tmp_path, options):
    vectors = pa.array([[0.1, 2], [3, 4]], pa.list_(pa.float32(), 2))
    check_latest(Table(tmp_path, pa.table({"id": [0, 1], "v": vectors}), options=options))


def test_a_column_named_rows_shares_its_directory(history, tmp_path):
    def rename(fields):
        return [f | {"name": "rows"} if f["name"] == "mask" else f for f in fields]

    path = shutil.copytree(history.path, tmp_path / "t")
    change_fields(path, rename)
    with package.open(path) as tree:
        assert tree.listdir("latest/rows") == ["files", "rows"]
        assert json.loads(tree.read("latest/rows/rows/0.json"))["row"] == 0
        assert lines(tree, "0.json")[0]["id"] == 0


def test_files_that_are_not_as_the_manifest_says(tmp_path):
    table = Table(tmp_path / "a", pa.table({"id": [0, 1]}))
    (name,) = live_files(table.path)
    file = next(table.path.rglob(name))
    orc = Table(tmp_path / "b", pa.table({"id": [0]}), options={"file.format": "orc"})
    for path, damage, cause in [
        (table.path, lambda: file.write_bytes(b"PAR1"), f"{name}.*manifest says"),
        (table.path, file.unlink, name),
        (orc.path, lambda: None, r"\.orc: only Parquet"),
    ]:
        damage()
        with package.open(path) as tree, pytest.raises(OSError, match=cause) as failure:
            lines(tree, "0.json")
        assert not isinstance(failure.value, FileNotFoundError)


def test_a_file_longer_than_the_budget_reads_in_any_order(tmp_path):
    rows = [{"id": n, "note": str(n) * (n % 400)} for n in range(12_000)]
    table = Table(tmp_path, pa.Table.from_pylist(rows))
    whole = "".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows).encode()
    with package.open(table.path, memory="4M") as tree, tree.open("latest/rows/0-.jsonl") as file:
        assert len(whole) > 2 * 4 * 2**20
        for start in random.Random(0).sample(range(len(whole)), 10):
            file.seek(start)
            assert file.read(400_000) == whole[start : start + 400_000]
        file.seek(0)
        assert file.read() == whole
        batch = range(399, 12_000, 400)
        assert lines(tree, ",".join([*map(str, batch)] * 5) + ".jsonl") == rows[399::400] * 5


@pytest.mark.concurrent
def test_a_remote_range_opens_its_files_at_once(gopfs, serve, tmp_path):
    rows = pa.table({"id": range(40), "site": [str(n) for n in range(40)]})
    table = Table(tmp_path / "lake", rows, partitioned=["site"])
    expected = live_rows(table.table)
    server = serve(tmp_path, delay_ms=50)
    command = ["cat", "--no-sign-request", "s3://lake/default.db/episodes/", "latest/rows/0-.jsonl"]
    found = gopfs.json_lines(*command, env={"AWS_ENDPOINT_URL": server.base})
    assert found == [expected[row] for row in range(40)]
    assert server.stats()["peak_concurrency"] > 4
    assert sum(asked.path.endswith(".parquet") for asked in server.ranges()) == 40


@pytest.mark.concurrent
def test_batches_from_s3_fetch_each_file_once(mount, bucket, history):
    files = [file for file in history.path.rglob("*") if file.is_file()]
    keys = {f"t/{file.relative_to(history.path)}": file for file in files}
    bucket.put_all(keys)
    tree = mount(bucket.uri("t"))
    expected = live_rows(history.table, dedicated=history.columns)
    assert not (tree / "latest/rows/999.json").exists()
    before = tree.stats()["requests"]

    def check_batch(seed):
        batch = random.Random(seed).choices(list(expected), k=32)
        found = tree.json_lines(f"latest/rows/{','.join(map(str, batch))}.jsonl")
        assert found == [expected[row] for row in batch]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check_batch, range(8)))
    needed = [file for file in files if file.suffix == ".parquet" or file.parent.name == "index"]
    assert tree.stats()["requests"] - before <= len(needed) + 1
