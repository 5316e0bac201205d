"""The Parquet reader, against pyarrow."""

import io
import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness.parquet import check_random_files, exactly, int32_file, read_rows, shown_rows
from harness.program import PROGRAM

READER = PROGRAM.parent / "tests/parquet_rows"


def read(*ask, **options):
    return read_rows(READER, [ask], **options)[0]


def write(path, columns, **options):
    pq.write_table(pa.table(columns), path, **options)
    return path


def lists(matrix):
    return pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])


def test_random_files_read_as_pyarrow_reads_them(tmp_path):
    check_random_files(READER, tmp_path, range(120))


def test_floats_read_back_as_doubles_to_the_stored_value(tmp_path):
    pick = np.random.default_rng(0)
    usual = pick.normal(size=4000) * 10.0 ** pick.integers(-15, 23, 4000)
    round_ones = [float(f"{n}e{power}") for n in (1, 5, 999999) for power in range(-45, 32)]
    round_ones += [2.0**power for power in range(-60, 60)]
    for dtype in ("f4", "f8"):
        any_bits = np.frombuffer(pick.bytes(16000), dtype)
        values = np.concatenate([np.array([*usual, *round_ones], dtype), any_bits])
        values = values[np.isfinite(values)]
        found = [row["x"] for row in read(write(tmp_path / dtype, {"x": values}), 0, -1)]
        assert found == values.tolist()


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_booleans_in_runs(tmp_path, version):
    flags = [True] * 100 + [None, False, True] * 20 + [False] * 50
    options = {"use_dictionary": False, "column_encoding": "RLE", "data_page_version": version}
    path = write(tmp_path / "a", {"done": flags}, **options)
    assert read(path, 0, -1) == [{"done": flag} for flag in flags]


def test_text_that_is_no_utf8_stays_valid_json(tmp_path):
    text = pa.array([b"a\xffb", b"\xe6\x9d", b"\xed\xa0\x80"]).view(pa.string())
    found = read(write(tmp_path / "a", {"text": text}), 0, -1)
    assert [row["text"] for row in found] == ["a\ufffdb", "\ufffd" * 2, "\ufffd" * 3]


LIST = {3: 1, 4: "x", 5: 1, 6: 3}
ITEMS = {1: 1, 3: 2, 4: "array"}
OTHER_WRITERS = {
    "no levels": ([{1: 1, 3: 0, 4: "x"}], [(None, None, [1, 2]), (None, None, [3])], 3),
    "a bare repeated field": ([ITEMS], [([0, 1, 0], [1, 1, 0], [1, 2])], 2),
    "a two-level list": ([LIST, ITEMS], [([0, 0, 0, 1], [0, 1, 2, 2], [7, 8])], 3),
    "a two-level list of structs": (
        [LIST, {3: 2, 4: "array", 5: 1}, {1: 1, 3: 0, 4: "y"}],
        [([0, 1], [2, 2], [7, 8])],
        1,
    ),
    "a row over three pages": (
        [LIST, ITEMS],
        [([0, 0], [2, 2], [1, 2]), ([1], [2], [3]), ([1, 0], [2, 2], [4, 5]), ([1], [2], [6])],
        3,
    ),
}


@pytest.mark.parametrize("layout", OTHER_WRITERS)
def test_layouts_of_other_writers(tmp_path, layout):
    (path := tmp_path / "a").write_bytes(int32_file(*OTHER_WRITERS[layout]))
    expected = pq.read_table(path).to_pylist()
    assert len(expected) == OTHER_WRITERS[layout][2]
    singly = [(path, row, row + 1) for row in reversed(range(len(expected)))]
    assert read_rows(READER, singly) == [[row] for row in reversed(expected)]
    assert read(path, 0, -1) == expected


def test_empty_pages_are_passed_over(tmp_path):
    """pyarrow 27 writes them at a tiny page size, and then loses rows in reading them."""
    pages = [([], [], []), ([0], [2], [1]), ([], [], []), ([1, 0], [2, 1], [2])]
    (path := tmp_path / "a").write_bytes(int32_file([LIST, ITEMS], pages, 2))
    assert read(path, 0, -1) == [{"x": [1, 2]}, {"x": []}]


@pytest.mark.parametrize(
    ("pages", "rows", "cause"),
    [
        ([([0, 0], [2, 2], [1, 2])], 3, "don't hold the 3 rows"),
        ([([0, 0], [2, 2], [1, 2])], 1, "don't hold the 1 rows"),
        ([([0, 0], [2, 2], [1])], 2, "values are damaged"),
        ([([0], [3], [1])], 1, "levels are damaged"),
        ([([0, 1], [1, 2], [1])], 1, "levels contradict"),
    ],
)
def test_pages_that_contradict_the_footer_or_themselves(tmp_path, pages, rows, cause):
    (path := tmp_path / "a").write_bytes(int32_file([LIST, ITEMS], pages, rows))
    error = read(path, 0, -1)
    assert f"{path}: column 'x': " in error and cause in error


def test_what_is_not_supported_is_refused_by_name_and_only_for_its_column(tmp_path):
    def encoded(values, name):
        return values, {"use_dictionary": False, "column_encoding": {"odd": name}}

    cases = {
        "GZIP": ([1], {"compression": {"odd": "gzip"}}),
        "BROTLI": ([1], {"compression": {"odd": "brotli"}}),
        "LZ4_RAW": ([1], {"compression": {"odd": "lz4"}}),
        "DELTA_BINARY_PACKED": encoded([1], "DELTA_BINARY_PACKED"),
        "DELTA_BYTE_ARRAY": encoded(["a"], "DELTA_BYTE_ARRAY"),
        "DELTA_LENGTH_BYTE_ARRAY": encoded(["a"], "DELTA_LENGTH_BYTE_ARRAY"),
        "BYTE_STREAM_SPLIT": encoded([1.5], "BYTE_STREAM_SPLIT"),
    }
    for name, (values, options) in cases.items():
        path = write(tmp_path / "a", {"odd": values, "id": [7]}, **options)
        error, rows = read_rows(READER, [(path, 0, 1), (path, 0, 1, "id")])
        assert f"{path}: column 'odd': " in error and f" {name} is not supported" in error
        assert rows == [{"id": 7}]
    path.write_bytes(int32_file([{1: 7, 2: 12, 3: 0, 4: "x", 6: 21}], [(None, None, [1] * 3)], 3))
    assert "INTERVAL" in read(path, 0, 1)


def test_a_file_that_is_not_whole_says_why(tmp_path):
    whole = write(tmp_path / "a", {"x": range(100)}).read_bytes()
    cases = {
        b"": "not a Parquet file",
        b"a,b\n1,2\n3,4\n5,6\n": "not a Parquet file",
        b"PAR1": "still being written",
        whole[:-1]: "cut short",
        whole[:-4] + b"PARE": "encrypted",
        whole[:-8] + b"\xff\xff\xff\x7fPAR1": "footer is damaged",
        b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n": "git lfs pull",
    }
    for content, cause in cases.items():
        (path := tmp_path / "b").write_bytes(content)
        error = read(path, 0, -1)
        assert str(path) in error and cause in error


def test_with_checksums_a_changed_byte_in_a_page_is_an_error(tmp_path):
    options = {"compression": "none", "write_page_checksum": True, "write_statistics": False}
    path = write(tmp_path / "a", {"x": ["label"]}, **options)
    path.write_bytes(path.read_bytes().replace(b"label", b"lapel"))
    assert "checksum" in read(path, 0, 1)


def test_each_changed_byte_gives_rows_or_an_error_that_names_the_file(tmp_path):
    columns = {"a": [[{"b": 1.5, "c": ["x"]}], None, []], "d": [True, None, False]}
    pq.write_table(pa.table(columns), out := io.BytesIO(), store_schema=False, compression="none")
    whole, pick, asks = out.getvalue(), random.Random(0), []
    for at in range(len(whole)):
        changed = whole[at] ^ 1 << pick.randrange(8)
        (path := tmp_path / str(at)).write_bytes(whole[:at] + bytes([changed]) + whole[at + 1 :])
        asks.append((path, 0, -1))
    errors = [found for found in read_rows(READER, asks) if isinstance(found, str)]
    assert len(errors) > len(whole) / 5 and all(str(tmp_path) in error for error in errors)


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """A row group an episode, with pictures between the narrow columns."""
    pick = np.random.default_rng(0)
    pictures = [{"bytes": pick.bytes(8000), "path": "a.png"} for _ in range(240)]
    state = lists(pick.normal(size=(240, 6)).astype("f4"))
    columns = {"image": pictures, "state": state, "index": range(240)}
    return write(tmp_path_factory.mktemp("recording") / "a", columns, row_group_size=40)


def test_a_remote_row_costs_the_footer_and_its_own_small_chunks(serve, recording):
    server = serve(recording.parent)
    rows = shown_rows(pq.read_table(recording, columns=["state", "index"]))
    url = server.url(recording)
    assert read(url, 50, 60, "state", "index") == rows[50:60]
    assert server.stats()["requests"] == 2 and server.stats()["body_bytes"] < 20_000
    server.reset()
    assert read(url, 0, -1, "state", "index") == rows
    assert server.stats()["requests"] <= 7 and server.stats()["body_bytes"] < 30_000


def test_narrow_columns_of_many_small_groups_take_few_requests(server, tmp_path):
    stats = {f"stats/{n}": lists(np.random.default_rng(n).random((400, 8))) for n in range(30)}
    tasks = [[f"task {n}"] for n in range(400)]
    path = write(tmp_path / "a", {"length": range(400), **stats, "tasks": tasks}, row_group_size=10)
    expected = [{"length": n, "tasks": tasks[n]} for n in range(400)]
    assert read(server.url(path), 0, -1, "length", "tasks") == expected
    assert server.stats()["requests"] == 3


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_a_chunk_larger_than_the_budget_is_read_by_pages(server, tmp_path, version):
    state = np.random.default_rng(0).random((150_000, 7))
    columns = {"state": lists(state), "first": state[:, 0]}
    options = {"data_page_version": version, "data_page_size": 2**18, "compression": "none"}
    path = write(tmp_path / "a", columns, **options)
    assert pq.read_metadata(path).num_row_groups == 1

    def rows(first, end):
        return [{"state": row, "first": row[0]} for row in state[first:end].tolist()]

    stretches = [(149_990, 150_000), (30_000, 42_000), (0, 3), (77_777, 77_778)]
    found = read_rows(READER, [(path, *stretch) for stretch in stretches], memory="4M")
    assert found == [rows(*stretch) for stretch in stretches]
    assert read(server.url(path), 5, 6, "state") == [{"state": state[5].tolist()}]
    assert server.stats()["body_bytes"] < path.stat().st_size / 2
    assert exactly(read(server.url(path), 149_999, -1)) == exactly(rows(149_999, None))


def test_a_row_too_large_for_the_budget_is_refused(tmp_path):
    words = pa.DictionaryArray.from_arrays([0] * 100, ["x" * 2**20])
    path = write(tmp_path / "a", {"x": pa.ListArray.from_arrays([0, 100], words)})
    assert "raise the option memory=" in read(path, 0, 1, memory="16M")
