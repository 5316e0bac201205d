"""What gopfs compact plans and writes, with pypaimon as the judge."""

import json
import shutil

import pytest
from pypaimon.schema.data_types import AtomicType
from pypaimon.schema.schema_change import SchemaChange

from harness.compaction import Steps, files_of, last_manifests
from harness.packs import encode_varints
from harness.table_edits import rewrite_avro
from harness.tables import (
    History,
    live_files,
    open_table,
    read_columns,
    read_snapshot,
    small_videos,
    snapshot_ids,
)

pytest_plugins = ["harness.minio"]


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    return small_videos(tmp_path_factory.mktemp("videos"))


def one_column(tmp_path, videos, column="camera", **options):
    return History(tmp_path, videos, columns=(column,), sites=("lab",), options=options)


def add_episodes(history, count, rows=4):
    videos = [history.videos[n % len(history.videos)] for n in range(count)]
    history.table.add_videos([(video, history.new_rows(rows, "lab"), 0) for video in videos])


def dedicated(path):
    files = live_files(path).values()
    return [file for file in files if file["_FILE_NAME"].endswith((".video", ".blob"))]


def assert_true_bookkeeping(path):
    now, last = read_snapshot(path), read_snapshot(path, snapshot_ids(path)[-2])
    assert now["commitKind"] == "COMPACT" and now["uuid"] != last["uuid"]
    assert (path / "snapshot/LATEST").read_text() == str(now["id"])
    assert all(now.get(key) == last.get(key) for key in ("nextRowId", "indexManifest"))
    assert now["totalRecordCount"] == sum(f["_ROW_COUNT"] for f in live_files(path).values())
    assert now["deltaRecordCount"] == now["totalRecordCount"] - last["totalRecordCount"]
    for key in ("baseManifestList", "deltaManifestList"):
        assert now[key + "Size"] == (path / "manifest" / now[key]).stat().st_size
    for item, entries in last_manifests(path):
        files, kinds = [e["_FILE"] for e in entries], [e["_KIND"] for e in entries]
        assert item["_FILE_SIZE"] == (path / "manifest" / item["_FILE_NAME"]).stat().st_size
        assert (item["_NUM_ADDED_FILES"], item["_NUM_DELETED_FILES"]) == (
            kinds.count(0),
            kinds.count(1),
        )
        assert item["_MIN_ROW_ID"] == min(f["_FIRST_ROW_ID"] for f in files)
        assert item["_MAX_ROW_ID"] == max(f["_FIRST_ROW_ID"] + f["_ROW_COUNT"] - 1 for f in files)
        stats = item["_PARTITION_STATS"]
        assert {e["_PARTITION"] for e in entries} == {stats["_MIN_VALUES"], stats["_MAX_VALUES"]}
        assert all(e["_FILE"]["_FILE_SOURCE"] == 1 for e in entries if e["_KIND"] == 0)


def ids_at(table, where):
    return sorted(row["id"] for row in table.scan().where(where).select(["id"]).to_list())


@pytest.mark.parametrize("seed", range(4))
def test_a_random_history_reads_the_same_and_goes_on(gopfs, tmp_path, videos, seed):
    """A twin with the same history is never compacted."""
    ours, twin = (History(tmp_path / n, videos, seed, partitioned=seed > 0) for n in "ab")
    for _ in range(2):
        for history in (ours, twin):
            history.play(5)
            history.update_blob("id >= 0")
        before, files = ours.read(), files_of(ours.path)
        gopfs("compact", ours.path)
        assert_true_bookkeeping(ours.path)
        assert ours.read() == before == twin.read()
        assert files < files_of(ours.path)
        assert Steps(gopfs, ours.path, tmp_path).plan()["tasks"] == []
    for where in ("site = 'lab'", "site IS NULL"):
        assert ids_at(ours.table, where) == ids_at(twin.table, where)
    twin_id = 0
    for number in snapshot_ids(ours.path):
        twin_id += read_snapshot(ours.path, number)["commitKind"] != "COMPACT"
        assert ours.read(number) == twin.read(twin_id)


def test_a_rolled_append_becomes_one_file_that_takes_updates(gopfs, tmp_path, videos):
    history = one_column(tmp_path, videos, **{"blob.target-file-size": "1 b"})
    add_episodes(history, 6)
    assert max(file["_MAX_SEQUENCE_NUMBER"] for file in dedicated(history.path)) > 2
    assert "nothing to compact" in gopfs("compact", history.path).stdout
    history.set_option("blob.target-file-size", "1 mb")
    before = history.read()
    gopfs("compact", history.path)
    [file] = dedicated(history.path)
    assert (file["_MAX_SEQUENCE_NUMBER"], file["_SCHEMA_ID"]) == (1, 1)
    assert history.read() == before
    gopfs("verify", next(history.path.rglob(file["_FILE_NAME"])))
    history.table.replace_video("id >= 0", history.videos[1], first_frame=1)
    new = videos[1].read_bytes()
    assert history.read()["camera"] == {row: (new, row + 1) for row in range(24)}


def test_an_update_that_the_sequence_fault_hides_is_left_alone(gopfs, tmp_path, videos):
    history = one_column(tmp_path, videos, **{"blob.target-file-size": "1 b"})
    add_episodes(history, 3)
    history.set_option("blob.target-file-size", "1 mb")
    history.replace_video("id >= 0")
    files = files_of(history.path)
    assert "sequence number above" in gopfs("compact", history.path).stderr
    assert files_of(history.path) == files


def test_tasks_end_at_the_target_size(gopfs, tmp_path, videos):
    history = one_column(tmp_path, videos, "mask", **{"blob.target-file-size": "1 b"})
    sizes = [400, 400, 400, 400, 5000, 400, 5000, 400, 400]
    history.table.add([history.new_row("lab") | {"mask": bytes(size)} for size in sizes])
    history.set_option("blob.target-file-size", "1 kb")
    tasks = Steps(gopfs, history.path, tmp_path).plan()["tasks"]
    assert [(task["first_row_id"], task["rows"]) for task in tasks] == [(0, 3), (7, 2)]


def test_a_dry_run_tells_what_replaced_videos_save(gopfs, tmp_path, videos):
    history = one_column(tmp_path, videos)
    add_episodes(history, 3)
    history.table.replace_video("id >= 0", history.videos[0])
    files = files_of(history.path)
    assert "would compact 2 files" in gopfs("compact", history.path, "--dry-run").stdout
    [task] = Steps(gopfs, history.path, tmp_path).plan()["tasks"]
    assert files_of(history.path) == files
    gopfs("compact", history.path)
    newest = max(history.path.rglob("*.video"), key=lambda file: "gopfs" in file.name)
    update = min(set(history.path.rglob("*.video")) - {newest}, key=lambda f: f.stat().st_size)
    assert newest.read_bytes() == update.read_bytes()
    assert 0 < newest.stat().st_size - task["output_bytes"] < 64


def test_separate_appends_are_left_to_flink_or_spark(gopfs, tmp_path, videos):
    history = one_column(tmp_path, videos)
    history.append()
    assert "Flink" not in gopfs("compact", history.path).stdout
    history.append()
    assert "Flink's or Spark's job" in gopfs("compact", history.path).stdout
    assert snapshot_ids(history.path) == [1, 2]


def test_a_column_added_later_is_null_where_it_was_never_written(gopfs, tmp_path, videos):
    history = one_column(tmp_path, videos, "mask")
    history.append(8)
    history.alter(SchemaChange.add_column("late", AtomicType("BLOB")))
    history.table.update("id = 5", {"late": b"five"})
    history.table.update("id = 2", {"late": b"two"})
    gopfs("compact", history.path)
    assert len(dedicated(history.path)) == 2
    wanted = dict.fromkeys(range(8)) | {2: b"two", 5: b"five"}
    assert read_columns(history.table, ["late"])["late"] == wanted


def test_a_renamed_column_is_written_under_its_new_name(gopfs, tmp_path, videos):
    history = one_column(tmp_path, videos, "mask")
    history.append(8)
    history.update_blob("id = 3")
    before = history.read()["mask"]
    schema = (history.path / "schema/schema-0").read_text().replace("mask", "alpha")
    (history.path / "schema/schema-1").write_text(json.dumps(json.loads(schema) | {"id": 1}))
    gopfs("compact", history.path)
    assert [file["_WRITE_COLS"] for file in dedicated(history.path)] == [["alpha"]]
    assert read_columns(open_table(history.path), ["alpha"])["alpha"] == before


@pytest.mark.parametrize("codec", ["null", "deflate"])
def test_unknown_fields_survive(gopfs, tmp_path, videos, codec):
    history = one_column(tmp_path, videos, "mask")
    history.append(8)
    history.update_blob("id = 3")
    before, path, snapshot = history.read(), history.path, read_snapshot(history.path)
    odd = {"type": "map", "values": ["null", "double", "boolean"]}
    value = {"a": 1.5, "b": None, "c": True}

    def mark_entries(schema, records):
        schema["fields"][-1]["type"]["fields"].append({"name": "_NEW", "type": ["null", odd]})
        for record in records:
            record["_FILE"]["_NEW"] = value

    for key in ("baseManifestList", "deltaManifestList"):

        def mark_list(schema, records, key=key):
            schema["fields"].append({"name": key, "type": "string"})
            for record in records:
                record[key] = "kept"
                if key == "baseManifestList":
                    manifest = path / "manifest" / record["_FILE_NAME"]
                    record["_FILE_SIZE"] = rewrite_avro(manifest, mark_entries, codec)

        snapshot[key + "Size"] = rewrite_avro(path / "manifest" / snapshot[key], mark_list, codec)
    (path / "snapshot/snapshot-2").write_text(json.dumps(snapshot | {"novel": [1, {"a": 2}]}))
    gopfs("compact", path)
    assert read_snapshot(path)["novel"] == [1, {"a": 2}]
    base = [item for item, _ in last_manifests(path, "baseManifestList")]
    marks = [(item["baseManifestList"], item["deltaManifestList"]) for item in base]
    assert marks == [("kept", None), (None, "kept")]
    entries = [entry for _, entries in last_manifests(path) for entry in entries]
    assert [e["_KIND"] for e in entries if e["_FILE"].get("_NEW") == value] == [1]
    assert read_columns(open_table(path), ["mask"]) == before


def give_indexes(path, size):
    """Make each pack a sparse file of one video with an index of `size` bytes."""

    def inflate(_, entries):
        for file in (e["_FILE"] for e in entries if e["_FILE"]["_FILE_NAME"].endswith(".video")):
            arrays = [encode_varints([n]) for n in (1, size, file["_ROW_COUNT"], 0, 0)]
            lengths = b"".join(len(array).to_bytes(4, "little") for array in arrays)
            with next(path.rglob(file["_FILE_NAME"])).open("wb") as pack:
                pack.seek(1 + size)
                pack.write(b"".join(arrays) + lengths + b"IDEO\1")
                file["_FILE_SIZE"] = pack.tell()

    for item, _ in last_manifests(path):
        rewrite_avro(path / "manifest" / item["_FILE_NAME"], inflate, "null")


def test_no_task_passes_paimons_limits_for_indexes(gopfs, tmp_path, videos):
    history = one_column(tmp_path, videos, **{"blob.target-file-size": "1 b"})
    add_episodes(history, 6)
    history.set_option("blob.target-file-size", "1 gb")
    steps = Steps(gopfs, history.path, tmp_path)
    whole = steps.plan()
    give_indexes(history.path, 16 << 20)
    assert [len(task["inputs"]) for task in steps.plan()["tasks"]] == [4, 2]
    assert "larger than Paimon reads" in steps.run(whole, 0, status=1)
    give_indexes(history.path, (16 << 20) + 1)
    assert steps.plan()["tasks"] == []


def test_a_damaged_input_publishes_nothing(gopfs, tmp_path, videos):
    history = History(tmp_path, videos, columns=("camera", "mask"), sites=("lab",))
    add_episodes(history, 2)
    history.replace_video("id = 1")
    history.table.update("id = 1", {"mask": b"find me"})
    [file] = [file for file in history.path.rglob("*.blob") if b"find me" in file.read_bytes()]
    file.write_bytes(file.read_bytes().replace(b"find me", b"find us"))
    files = files_of(history.path)
    assert file.name in gopfs("compact", history.path, status=1).stderr
    assert files_of(history.path) == files


def test_an_output_lies_beside_external_inputs(gopfs, tmp_path, videos):
    outside = tmp_path / "outside"
    options = {
        "data-file.external-paths": f"file://{outside}",
        "data-file.external-paths.strategy": "round-robin",
    }
    history = one_column(tmp_path, videos, "mask", **options)
    history.append(8)
    history.update_blob("id = 3")
    before = history.read()
    assert "external_paths" in gopfs("compact", history.path, status=1).stderr
    gopfs("compact", history.path, "--external-paths")
    [file] = dedicated(history.path)
    assert file["_EXTERNAL_PATH"].endswith(str(next(outside.rglob("data-gopfs-*"))))
    assert history.read() == before


def test_a_table_on_s3(gopfs, tmp_path, videos, bucket):
    history = History(tmp_path / "a", videos, sites=("lab", None)).play(4)
    history.replace_video("id < 3")
    history.update_blob("id < 3")
    old, before = files_of(history.path), history.read()
    bucket.put_all({f"t/{name}": history.path / name for name in old})
    steps = Steps(gopfs, bucket.uri("t"), tmp_path)
    assert "--no-other-writers" in gopfs("compact", steps.table, status=2).stderr
    plan = steps.plan()
    first, again = steps.run(plan, 0), steps.run(plan, 0)
    assert bucket.env["AWS_SECRET_ACCESS_KEY"] not in json.dumps([plan, first])
    steps.commit([first, again], "--no-other-writers")
    gopfs("compact", steps.table, "--no-other-writers")
    assert steps.plan()["tasks"] == []

    copy = tmp_path / "b/default.db/episodes"
    shutil.copytree(history.path, copy)
    listing = bucket.minio.request("GET", f"/{bucket.name}", query="list-type=2").decode()
    assert first["output"] in listing and again["output"] not in listing
    for key in (part.split("</Key>")[0] for part in listing.split("<Key>t/")[1:]):
        (copy / key).write_bytes(bucket.get(f"t/{key}"))
    assert len(snapshot_ids(copy)) == len(snapshot_ids(history.path)) + 2
    assert_true_bookkeeping(copy)
    assert read_columns(open_table(copy), history.columns) == before


@pytest.mark.parametrize(
    "words",
    ["--plan --dry-run", "--run p", "--task 0", "--run p --task x", "--commit", "result.json"],
)
def test_wrong_usage(gopfs, tmp_path, words):
    gopfs("compact", tmp_path, *words.split(), status=2)


def test_a_folder_that_is_no_table(gopfs, tmp_path):
    assert "not a Paimon table" in gopfs("compact", tmp_path, status=1).stderr
