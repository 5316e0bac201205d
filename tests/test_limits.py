"""The limits of docs/limits.md, under a cap on memory and time, and what a source may read."""

import json
import resource
import shutil
import struct
import subprocess
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import fastavro
import pytest

from harness import packs
from harness.boxes import TABLES, TRACK, Box, sample_sizes
from harness.media import X264, encode, ffmpeg, framemd5, gop_files
from harness.program import PLAIN, Gopfs
from harness.table_edits import edit_json, edit_manifests
from harness.tables import History, small_videos, snapshot_ids

MIB, BILLIONS = 1 << 20, 4_000_000_000


@pytest.fixture(scope="module")
def capped():
    """Runs a command with little memory and processor time. Sanitizers can't start like that."""
    plain = Gopfs()
    plain.path = PLAIN

    def run(*args, status=1, memory=128 * MIB, **options):
        def cap():
            resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
            resource.setrlimit(resource.RLIMIT_STACK, (MIB, MIB))  # Stacks count as data.
            resource.setrlimit(resource.RLIMIT_CPU, (5, 5))

        return plain(*args, status=status, preexec_fn=cap, **options)

    return run


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return encode(tmp_path_factory.mktemp("limits") / "good.mp4", frames=30)


def write_sparse(path, head, size, tail=b""):
    with path.open("wb") as file:
        file.write(head)
        file.truncate(size)
        file.seek(size)
        file.write(tail)


def claim_samples(movie, count, size=1):
    """A few bytes of tables for `count` samples in one chunk."""
    tables = movie[TABLES]
    tables.children = [box for box in tables.children if box.kind not in ("ctts", "stss")]
    movie[TRACK].children.remove(movie[TRACK]["edts"])
    tables["stsz"].body = struct.pack(">4xII", size, count)
    tables["stts"].set_rows("II", [(count, 1)])
    tables["stsc"].set_rows("III", [(1, count, 1)])


def large_moov(movie, out):
    size = 1024 * MIB + 1
    write_sparse(out, bytes(movie["ftyp"]) + struct.pack(">I4s", size, b"moov"), size + 100)


def many_boxes(movie, out):
    movie.children[3:3] = [Box("free", b"")] * 1021
    out.write_bytes(bytes(movie))


def samples_beyond_the_file(movie, out):
    claim_samples(movie, BILLIONS)
    out.write_bytes(bytes(movie))


def many_frames(movie, out):
    claim_samples(movie, 2**26 + 1)
    write_sparse(out, bytes(movie), 2**27)


def large_sample(movie, out):
    claim_samples(movie, 1, size=256 * MIB + 1)
    write_sparse(out, bytes(movie), 257 * MIB)


def far_reordering(movie, out):
    shifts = movie[TABLES]["ctts"]
    claim_samples(movie, 300)
    shifts.set_rows("Ii", [(1, 0), (1, 1000), (298, 0)])
    movie[TABLES].children.append(shifts)
    out.write_bytes(bytes(movie))


def claim_entries(kind, at=4):
    def make(movie, out):
        box = movie[TABLES][kind]
        box.body = box.body[:at] + struct.pack(">I", BILLIONS) + box.body[at + 4 :]
        out.write_bytes(bytes(movie))

    return make


BAD_VIDEOS = {
    "moov": (large_moov, "above the limit of 1073741824"),
    "boxes": (many_boxes, "first 1024 boxes"),
    "samples": (samples_beyond_the_file, "4000000000 samples"),
    "frames": (many_frames, "above the limit of 67108864"),
    "sample": (large_sample, "above the limit of 268435456"),
    "reach": (far_reordering, "more than 255 places"),
    "stsd": (claim_entries("stsd"), "not 1 to 1024"),
    "stsz": (claim_entries("stsz", at=8), "stsz is cut short"),
    **{
        kind: (claim_entries(kind), f"{kind} is missing or cut short")
        for kind in ("stts", "ctts", "stsc", "stco", "stss")
    },
}


@pytest.mark.parametrize("name", BAD_VIDEOS)
def test_a_video_past_a_limit_is_refused(capped, video, tmp_path, name):
    make, cause = BAD_VIDEOS[name]
    make(Box.load(video), tmp_path / "bad.mp4")
    done = capped("cat", tmp_path / "bad.mp4", "frames/0.npy")
    assert "bad.mp4" in done.stderr and cause in done.stderr


def test_bad_videos_leave_the_rest_of_a_mount_working(mount, video, tmp_path):
    (folder := tmp_path / "videos").mkdir()
    shutil.copy(video, folder)
    for name, (make, _) in BAD_VIDEOS.items():
        make(Box.load(video), folder / f"{name}.mp4")
    tree = mount(folder, memory="16M")
    for name, (_, cause) in BAD_VIDEOS.items():
        with pytest.raises(OSError, match="Input/output error"):
            (tree / f"{name}.mp4/frames/0.npy").read_bytes()
        assert cause in tree.log
    assert framemd5(*gop_files(tree / "good.mp4")) == framemd5(video)


def test_boxes_up_to_the_limit_and_of_any_depth_are_read(capped, video, tmp_path):
    movie, depth = Box.load(video), 200_000
    movie.children[3:3] = [Box("free", b"")] * 1020
    nest = b"".join(struct.pack(">I4s", 8 * (depth - n), b"udta") for n in range(depth))
    movie["moov"].children.append(Box("udta", nest))
    (tmp_path / "deep.mp4").write_bytes(bytes(movie))
    meta = json.loads(capped("cat", tmp_path / "deep.mp4", "meta.json", status=0).stdout)
    assert meta["frames"] == len(sample_sizes(movie[TABLES])) and "error" not in meta


def test_a_picture_past_the_limit_is_refused(capped, tmp_path):
    path = encode(tmp_path / "large.mov", "-c:v png", frames=1)
    data = bytearray(path.read_bytes())
    struct.pack_into(">HH", data, data.rindex(b"png ") + 28, 16384, 8193)
    struct.pack_into(">II", data, data.index(b"IHDR") + 4, 16384, 8193)
    path.write_bytes(data)
    assert "above the limit of 134217728" in capped("cat", path, "frames/0.npy").stderr


def test_a_size_in_a_name_has_a_limit(capped, video):
    assert capped("cat", video, "frames/0@8192x2.npy", status=0, text=False).stdout
    capped("cat", video, "frames/0@8193x2.npy")


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        (struct.pack("<BQII", 1, packs.INDEX_MAGIC, 0, 65537), "claims 65537 keyframes"),
        (struct.pack("<BQII", 1, packs.INDEX_MAGIC, 65537, 1), "claims 65537 metadata ranges"),
        (struct.pack("<BQIQB", 2, packs.INDEX_MAGIC, 0, BILLIONS, 1), "4000000000 keyframes"),
        (struct.pack("<BQII", 1, packs.INDEX_MAGIC, 0, 1), "keyframe index"),
    ],
    ids=["keyframes", "ranges", "pages", "inflated"],
)
def test_an_index_past_a_limit_is_refused(capped, video, tmp_path, header, cause):
    index = header + deflated_zeros(200)
    pack = packs.Pack([video.read_bytes()], [index], [(30, 0, 0)]).write(tmp_path / "a.video")
    assert cause in capped("keyframes", pack).stderr


def deflated_zeros(mebibytes, wbits=15):
    """The start of a stream that inflates to that many zeros."""
    deflate = zlib.compressobj(wbits=wbits)
    first, next_one = (
        deflate.compress(bytes(MIB)) + deflate.flush(zlib.Z_FULL_FLUSH) for _ in "ab"
    )
    return first + next_one * (mebibytes - 1)


def test_rows_cost_nothing_up_to_their_limit(capped, tmp_path):
    most = packs.Pack([], [], [(2**31 - 1, packs.NULL, 0)]).write(tmp_path / "most.video")
    assert json.loads(capped("cat", most, "pack.json", status=0).stdout)["rows"] == 2**31 - 1
    more = packs.Pack([], [], [(2**31, packs.NULL, 0)]).write(tmp_path / "more.video")
    assert "rows" in capped("ls", more).stderr


@pytest.mark.parametrize(
    ("name", "footer"),
    [
        ("a.video", struct.pack("<6IB", 2**30, 0, 0, 0, 0, packs.PACK_MAGIC, 1)),
        ("a.blob", struct.pack("<IB", 2**30, 1)),
    ],
    ids=["pack", "blob"],
)
def test_a_footer_must_fit_the_budget(capped, tmp_path, name, footer):
    write_sparse(tmp_path / name, b"", 2**30, footer)
    assert "memory=" in capped("ls", tmp_path / name).stderr


def test_a_line_of_a_list_has_a_limit(capped, tmp_path):
    (tmp_path / "list").write_text("x" * 65537)
    assert "65536" in capped("ls", "--list", tmp_path / "list").stderr


class Canned(BaseHTTPRequestHandler):
    """Sends `server.reply`, whatever the request."""

    def do_GET(self):
        self.wfile.write(self.server.reply)

    def log_message(self, *_):
        pass


@pytest.fixture
def canned():
    with ThreadingHTTPServer(("127.0.0.1", 0), Canned) as server:
        server.handle_error = lambda *_: None  # gopfs hangs up on long replies.
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def reply(body="", headers="", status="200 OK"):
    return f"HTTP/1.0 {status}\r\nContent-Length: {len(body)}\r\n{headers}\r\n{body}".encode()


def listing(inside, before=""):
    return reply(f"{before}<ListBucketResult>{inside}</ListBucketResult>")


BAD_REPLIES = {
    "size": lambda: (listing(" " * 8 * MIB), "longer than 8388608"),
    "entries": lambda: (
        listing("<CommonPrefixes><Prefix>a/</Prefix></CommonPrefixes>" * 10001),
        "more than 10000 entries",
    ),
    "depth": lambda: (listing("<a>" * 1000 + "</a>" * 1000), "not the XML"),
    "doctype": lambda: (listing("&a;", '<!DOCTYPE x [<!ENTITY a "b">]>'), "not the XML"),
    "headers": lambda: (reply(headers=f"X-Pad: {'x' * 1000}\r\n" * 270), "headers are longer"),
}


@pytest.mark.parametrize("name", BAD_REPLIES)
def test_a_reply_past_a_limit_is_refused(capped, canned, name):
    canned.reply, cause = BAD_REPLIES[name]()
    done = capped("ls", "s3://bucket/", "--no-sign-request", env={"AWS_ENDPOINT_URL": canned.url})
    assert cause in done.stderr


def test_a_reply_with_credentials_has_a_limit(capped, canned):
    canned.reply = reply("[" * (MIB + 1))
    env = {"AWS_ENDPOINT_URL": canned.url, "AWS_CONTAINER_CREDENTIALS_FULL_URI": canned.url}
    assert "longer than 1048576" in capped("ls", "s3://bucket/", env=env).stderr


def test_redirects_have_a_limit(capped, canned):
    canned.reply = reply(headers="Location: /a.mp4\r\n", status="302 Found")
    assert "more than 10 redirects" in capped("ls", f"{canned.url}/a.mp4").stderr


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    history = History(tmp_path_factory.mktemp("lake"), small_videos(tmp_path_factory.mktemp("v")))
    history.append(rows=4)
    return history.path


@pytest.fixture
def table(sample, tmp_path):
    return shutil.copytree(sample, tmp_path / "table")


def edit_snapshot(table, **members):
    edit_json(table / f"snapshot/snapshot-{snapshot_ids(table)[-1]}", **members)


def avro_long(value):
    return packs.encode_varints([value])


def write_avro(path, field_type, records=1, block=b"\0", codec="null"):
    schema = {"type": "record", "name": "r", "fields": [{"name": "f", "type": field_type}]}
    marker = b"0123456789abcdef"
    with path.open("wb") as file:
        file.write(b"Obj\1")
        about = {"avro.schema": json.dumps(schema).encode(), "avro.codec": codec.encode()}
        fastavro.schemaless_writer(file, {"type": "map", "values": "bytes"}, about)
        file.write(marker + avro_long(records) + avro_long(len(block)) + block + marker)


def nested(depth):
    return {"type": "array", "items": nested(depth - 1)} if depth else "int"


NAMED_TYPES = [{"type": "fixed", "name": f"t{n}", "size": 1} for n in range(1024)]
BAD_LISTS = {
    "size": (lambda path: write_sparse(path, b"Obj\1", 256 * MIB + 1), "larger than 256"),
    "block": (
        lambda path: write_avro(path, "int", 1, deflated_zeros(2000, -15), "deflate"),
        "more than 128 MiB",
    ),
    "records": (lambda path: write_avro(path, "int", BILLIONS), "claims 4000000000 records"),
    "values": (
        lambda path: write_avro(path, {"type": "array", "items": "null"}, 1, avro_long(1 << 20)),
        "too many values",
    ),
    "depth": (lambda path: write_avro(path, nested(40)), "deep"),
    "schema": (lambda path: write_avro(path, "x" * MIB), "larger than 1048576"),
    "names": (lambda path: write_avro(path, NAMED_TYPES), "more than 1024 types"),
}


@pytest.mark.parametrize("name", BAD_LISTS)
def test_a_manifest_list_past_a_limit_is_refused(capped, table, name):
    make, cause = BAD_LISTS[name]
    make(bad := table / "manifest/bad-list")
    edit_snapshot(table, deltaManifestList=bad.name, deltaManifestListSize=bad.stat().st_size)
    memory = (400 if name == "block" else 128) * MIB
    done = capped("cat", table, "latest/camera/rows/0.json", memory=memory)
    assert bad.name in done.stderr and cause in done.stderr


def test_a_tables_names_stay_inside_it(gopfs, table, tmp_path):
    """The files that the names lead to are there and sound, so only the guard can fail them."""
    row = "latest/camera/rows/0.png"
    assert gopfs.cat(table, row)
    shutil.copytree(table, tmp_path / "other")

    def redirect(entry):
        entry["_FILE"]["_FILE_NAME"] = "../../other/bucket-0/" + entry["_FILE"]["_FILE_NAME"]

    edit_manifests(table, redirect)
    assert "file name" in gopfs("cat", table, row, status=1).stderr

    snapshot = json.loads((table / f"snapshot/snapshot-{snapshot_ids(table)[-1]}").read_text())
    name = "../../other/manifest/" + snapshot["deltaManifestList"]
    edit_snapshot(table, deltaManifestList=name, deltaManifestListSize=None)
    assert "file name" in gopfs("cat", table, row, status=1).stderr


@pytest.mark.parametrize("directory", ["../other", "a/../../other", "{}/other"])
def test_a_tables_data_directory_stays_inside_it(gopfs, table, tmp_path, directory):
    shutil.copytree(table, tmp_path / "other")
    (table / "a").mkdir()
    options = json.loads((table / "schema/schema-0").read_text())["options"]
    options["data-file.path-directory"] = directory.format(tmp_path)
    edit_json(table / "schema/schema-0", options=options)
    assert "path-directory" in gopfs("cat", table, "latest/camera/rows/0.png", status=1).stderr


def test_a_path_in_the_tree_stays_inside_it(gopfs, table, tmp_path):
    (tmp_path / "other.txt").write_text("other")
    for path in ("../../other.txt", "/../../other.txt", tmp_path / "other.txt"):
        assert not gopfs("cat", table / "manifest", path, status=1).stdout


@pytest.mark.parametrize(
    "text",
    [
        "ffconcat version 1.0\nfile other.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother.ts\n#EXT-X-ENDLIST\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{url}\n#EXT-X-ENDLIST\n",
    ],
    ids=["concat", "hls", "hls-url"],
)
def test_no_command_follows_a_playlist(gopfs, server, video, tmp_path, text):
    ffmpeg("-i", video, "-c copy", tmp_path / "other.ts")
    (tmp_path / "list.mkv").write_text(text.format(url=server.url("other.ts")))
    for words in readers_of("list.mkv"):
        assert "list.mkv" in gopfs(*words, status=1, cwd=tmp_path).stderr
    assert not (tmp_path / "out.video").exists() and server.stats()["requests"] == 0


def readers_of(name):
    yield ["cat", name, "gops/0.mp4"]
    yield ["verify", name, "--decode"]
    yield ["rewrite", "-o", "out.video", name]
    for flags in ([], ["--remux"], ["--codec", "h264"]):
        yield ["pack", "-o", "out.video", *flags, name]


def alias_of(path):
    """A QuickTime alias record, which leads one level up from the movie and one down."""
    name, whole = path.name.encode(), f"/{path.parent.name}/{path.name}".encode()
    whole += bytes(len(whole) % 2)
    head = struct.pack(">14x28p12x64p16xHH16x", b"", name, 1, 1)
    return Box("alis", head + struct.pack(">hH", 2, len(whole)) + whole + b"\xff\xff\0\0")


def test_no_command_follows_a_data_reference(gopfs, tmp_path):
    other = encode(tmp_path / "other.mov", f"{X264}:keyint=20", frames=30)
    movie = Box(None, other.read_bytes())
    movie["mdat"].body = bytes(len(movie["mdat"].body))
    references = Box("dref", struct.pack(">4xI", 1) + bytes(alias_of(other)))
    movie[TRACK]["mdia/minf/dinf"].body = bytes(references)
    (referrer := tmp_path / "referrer.mov").write_bytes(bytes(movie))
    follow = ["ffmpeg", "-v", "error", "-enable_drefs", "1", "-i", referrer, "-f", "framemd5", "-"]
    assert framemd5(other)[-1] in subprocess.check_output(follow, text=True)
    assert "another file" in gopfs.refusal(referrer)
    for words in readers_of(referrer.name):
        assert referrer.name in gopfs(*words, status=1, cwd=tmp_path).stderr
