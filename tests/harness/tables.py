"""Paimon tables that pypaimon writes, and what pypaimon reads from them."""

import json
import random
from functools import lru_cache
from pathlib import Path

import fastavro
import pyarrow as pa
import pypaimon.multimodal as paimon
from pypaimon.schema.schema_change import SchemaChange
from pypaimon.table.row.blob import BlobDescriptor, VideoFrameDescriptor

from harness.media import encode

BLOB = pa.large_binary()
COLUMN_TYPES = {
    "camera": BLOB,
    "mask": BLOB,
    "crops": pa.list_(BLOB),
    "notes": pa.map_(pa.string(), BLOB),
}
DEDICATED = tuple(COLUMN_TYPES)
SITES = ("lab", "a/b=c d", "Zürich, second floor", None)


def small_videos(folder, count=3):
    """Different videos, each long enough for any commit of a History."""
    return [encode(folder / f"{n}.mp4", frames=30 + n, size="32x32") for n in range(count)]


class History:
    """A table with one method for each kind of commit.

    Its columns are id, site, score and `columns`, of which camera is the video column. `sites` are
    the values of the partition key, and `options` more table options. A method that takes `where`
    picks rows at random without it. The folder of the table is `path`.
    """

    def __init__(
        self,
        warehouse,
        videos,
        seed=0,
        *,
        columns=DEDICATED,
        sites=SITES,
        site_type=None,
        partitioned=True,
        options=None,
    ):
        self.random = random.Random(seed)
        self.videos = [str(video) for video in videos]
        self.columns, self.sites, self.rows = columns, sites, 0
        self.path = Path(warehouse) / "default.db/episodes"
        self.connection = paimon.connect(options={"warehouse": str(warehouse)})
        normal = [("id", pa.int64()), ("site", site_type or pa.string()), ("score", pa.int64())]
        video = {"video-frame-field": "camera"} if "camera" in columns else {}
        self.table = self.connection.create_table(
            "episodes",
            schema=pa.schema(normal + [(name, COLUMN_TYPES[name]) for name in columns]),
            options=video | (options or {}),
            partitioned=["site"] if partitioned else None,
        )

    def value(self):
        return self.random.choice([None, b"", *(self.random.randbytes(n) for n in (1, 40, 300))])

    def new_row(self, site):
        pick, value = self.random.choice, self.value
        blobs = {
            "mask": value(),
            "crops": pick([None, [], [value(), value()]]),
            "notes": pick([None, [], [("a", value()), ("b/c", value())]]),
        }
        self.rows += 1
        row = {"id": self.rows - 1, "site": site, "score": 0}
        return row | {name: blobs[name] for name in blobs if name in self.columns}

    def new_rows(self, count, site):
        return [self.new_row(site) for _ in range(count)]

    def some_rows(self):
        first = self.random.randrange(self.rows)
        return f"id >= {first} and id < {first + self.random.randint(1, 12)}"

    def append(self, rows=None):
        """Append up to three videos, with `rows` rows (at most 20) for each."""
        if "camera" not in self.columns:
            return self.append_without_video(rows or self.random.randint(1, 20))
        pick = self.random
        site = pick.choice(self.sites)
        videos = pick.sample(self.videos, min(len(self.videos), pick.randint(1, 3)))
        self.table.add_videos(
            [
                (video, self.new_rows(rows or pick.randint(1, 20), site), pick.randrange(10))
                for video in videos
            ]
        )

    def append_without_video(self, rows=3):
        camera = {"camera": None} if "camera" in self.columns else {}
        new_rows = self.new_rows(rows, self.random.choice(self.sites))
        self.table.add([row | camera for row in new_rows])

    def replace_video(self, where=None):
        video, first = self.random.choice(self.videos), self.random.randrange(10)
        self.table.replace_video(where or self.some_rows(), video, first_frame=first)

    def update_blob(self, where=None):
        self.table.update(where or self.some_rows(), {"mask": self.value()})

    def update_normal_column(self, where=None):
        self.table.update(where or self.some_rows(), {"score": self.random.randrange(100)})

    def delete(self, where=None):
        self.table.delete(where or self.some_rows())

    def alter(self, *changes):
        self.connection.catalog.alter_table("default.episodes", list(changes), False)
        self.table = self.connection.get_table("episodes")

    def set_option(self, key, value):
        """A small blob.target-file-size rolls one append into many files."""
        self.alter(SchemaChange.set_option(key, value))

    def tag(self, name, snapshot=None):
        self.table.raw_table.create_tag(name, snapshot)

    def play(self, commits):
        """Make random commits, after a first append if the table is empty. Returns self."""
        if not self.rows:
            self.append()
        weights = {
            self.append: 3,
            self.append_without_video: 1,
            self.replace_video: 3 * ("camera" in self.columns),
            self.update_blob: 3 * ("mask" in self.columns),
            self.update_normal_column: 1,
            self.delete: 1,
        }
        for _ in range(commits):
            self.random.choices(list(weights), list(weights.values()))[0]()
        return self

    def read(self, snapshot=None):
        """Each dedicated column, as read_columns gives them."""
        return read_columns(self.table, self.columns, snapshot)


def open_table(path):
    """pypaimon's handle on the table at WAREHOUSE/default.db/NAME, which may be a copy."""
    return paimon.connect(options={"warehouse": str(path.parents[1])}).get_table(path.name)


def read_columns(table, columns, snapshot=None):
    """For each column, each live row's value by row id.

    A value is None, bytes, a list of values, a list of (key, value), or for a video column
    (the whole video, frame number).
    """
    rows = table.scan(snapshot_id=snapshot).select(list(columns)).with_row_id().to_list()
    stored = lru_cache(None)(_stored_bytes)
    return {name: {row["_ROW_ID"]: _resolve(row[name], stored) for row in rows} for name in columns}


def read_column(table, column, snapshot=None):
    return read_columns(table, [column], snapshot)[column]


def _stored_bytes(uri, offset, length):
    with open(uri.removeprefix("file:"), "rb") as file:
        file.seek(offset)
        return file.read(length)


def _resolve(cell, stored):
    if cell is None:
        return None
    if isinstance(cell, tuple):
        return cell[0], _resolve(cell[1], stored)
    if isinstance(cell, list):
        return [_resolve(item, stored) for item in cell]
    is_frame = VideoFrameDescriptor.is_video_frame_descriptor(cell)
    where = (VideoFrameDescriptor if is_frame else BlobDescriptor).deserialize(cell)
    data = stored(where.uri, where.offset, where.length)
    return (data, where.frame_index) if is_frame else data


def snapshot_ids(path):
    return sorted(int(file.name.split("-")[1]) for file in path.glob("snapshot/snapshot-*"))


def read_snapshot(path, snapshot=None):
    return json.loads(
        (path / f"snapshot/snapshot-{snapshot or snapshot_ids(path)[-1]}").read_text()
    )


def read_avro(file):
    with file.open("rb") as stream:
        return list(fastavro.reader(stream))


def live_files(path, snapshot=None):
    """The _FILE record of each data file of a snapshot, by file name."""
    summary, files = read_snapshot(path, snapshot), {}
    for key in ("baseManifestList", "deltaManifestList"):
        for manifest in read_avro(path / "manifest" / summary[key]):
            for entry in read_avro(path / "manifest" / manifest["_FILE_NAME"]):
                if entry["_KIND"] == 0:
                    files[entry["_FILE"]["_FILE_NAME"]] = entry["_FILE"]
                else:
                    del files[entry["_FILE"]["_FILE_NAME"]]
    return files
