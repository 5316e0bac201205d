"""S3 prefixes as sources: on MinIO, and on a model of ListObjectsV2 for keys that MinIO refuses."""

import os
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, urlsplit

import pytest

from harness.media import encode, framemd5, gop_files

pytest_plugins = ["harness.minio"]


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return encode(tmp_path_factory.mktemp("video") / "video.mp4", frames=60, size="320x240")


def names_in(folder):
    return [name for name in os.listdir(folder) if name != ".gopfs"]


def requests(tree):
    return tree.stats()["requests"]


def test_a_listing_costs_its_pages_and_its_names_nothing_more(mount, bucket):
    names = [f"{n:04}.{'txt' if n % 2 else 'mp4'}" for n in range(1004)]
    bucket.put_all({f"set/{name}": name.encode() for name in names})
    tree = mount(bucket.uri("set/"))
    assert requests(tree) == 1
    assert names_in(tree) == names
    assert all((tree / name).is_dir() for name in names[::2])
    assert {(tree / name).stat().st_size for name in names[1::2]} == {8}
    assert requests(tree) == 2

    unlisted = mount(bucket.uri("set/"))
    assert (unlisted / "1003.txt").stat().st_size == 8
    assert (unlisted / "1002.mp4").is_dir()
    assert not (unlisted / "1002.txt").exists()
    assert requests(unlisted) == 1 + 3


def test_odd_keys_keep_their_names(mount, bucket, video):
    folder = "dt=2026-01-01/a+b & ç%20?#"
    bucket.put_all({f"é =/{folder}/clip 1.MP4": video, f"é =/{folder}/<a>.txt": b"text"})
    bucket.put("é =/marker/", b"")
    tree = mount(bucket.uri("é ="))
    assert framemd5(*gop_files(tree / folder / "clip 1.MP4")) == framemd5(video)
    assert (tree / folder / "<a>.txt").read_bytes() == b"text"
    assert names_in(tree / folder) == ["<a>.txt", "clip 1.MP4"]
    assert (names_in(tree), names_in(tree / "marker")) == (["dt=2026-01-01", "marker"], [])


def test_a_uri_is_a_bucket_a_prefix_or_an_object(gopfs, bucket, video):
    bucket.put_all({"set/a.mp4": video, "set.mp4/b.txt": b"b"})
    for uri, name in [
        (bucket.uri().rstrip("/"), "set"),
        (bucket.uri("set"), "a.mp4"),
        (bucket.uri("set.mp4"), "b.txt"),
        (bucket.uri("set/a.mp4"), "meta.json"),
    ]:
        assert name in gopfs("ls", uri).stdout
    assert bucket.uri("se") in gopfs("ls", bucket.uri("se"), status=1).stderr
    assert "NoSuchBucket" in gopfs("ls", "s3://no-such-bucket/set/", status=1).stderr


def test_an_empty_prefix_mounts_and_finds_what_comes_later(mount, bucket, video):
    tree = mount(bucket.uri("empty/"))
    assert names_in(tree) == []
    bucket.put_all({"empty/a.mp4": video, "empty/b/c.txt": b"c"})
    assert tree.json("a.mp4/meta.json")["frames"] == 60
    time.sleep(1)  # For so long, a listing vouches for what it lacks.
    assert (tree / "b/c.txt").read_bytes() == b"c"


def test_a_wrong_secret_fails_at_once(gopfs, bucket):
    done = gopfs("ls", bucket.uri("set/"), env={"AWS_SECRET_ACCESS_KEY": "wrong"}, status=1)
    assert "SignatureDoesNotMatch" in done.stderr


def test_a_second_mount_reads_a_gop_in_two_requests(gopfs, mount, bucket, video, tmp_path):
    bucket.put_all({"set/a.mp4": video, "set/b.video": gopfs.pack(tmp_path / "b.video", video)})
    for gop in "a.mp4/gops/1.mp4", "b.video/0/gops/1.mp4":
        for _ in range(2):
            tree = mount(bucket.uri("set/"), cache_dir=tmp_path / "cache")
            assert framemd5(tree / gop) == framemd5(video)[20:40]
            count = requests(tree)
            tree.close()
        assert count <= 2


def test_a_list_takes_s3_uris_literally(mount, bucket, tmp_path):
    (tmp_path / "list").write_text(bucket.put("set/a%20b?.txt", b"text"))
    tree = mount(None, "--list", tmp_path / "list")
    assert requests(tree) == 0
    assert (tree / "a%20b?.txt").read_bytes() == b"text"


class Lister(BaseHTTPRequestHandler):
    """Lists `server.keys`, at most `server.page` at a time."""

    def do_GET(self):
        query = dict(parse_qsl(urlsplit(self.path).query))
        prefix, after = query.get("prefix", ""), query.get("continuation-token", "")
        rests = [key[len(prefix) :] for key in self.server.keys if key.startswith(prefix)]
        heads = sorted({"".join(rest.partition("/")[:2]) for rest in rests})
        start = int(after or 0)
        end = start + min(self.server.page, int(query.get("max-keys", 1000)))
        body = "<ListBucketResult><EncodingType>url</EncodingType>"
        for head in heads[start:end]:
            key = quote(prefix + head)
            if head.endswith("/"):
                body += f"<CommonPrefixes><Prefix>{key}</Prefix></CommonPrefixes>"
            else:
                body += f'<Contents><Key>{key}</Key><ETag>"1"</ETag><Size>5</Size>'
                body += "<LastModified>2026-01-01T00:00:00.000Z</LastModified></Contents>"
        body += f"<IsTruncated>{str(end < len(heads)).lower()}</IsTruncated>"
        if end < len(heads):
            body += f"<NextContinuationToken>{end}</NextContinuationToken>"
        body += "</ListBucketResult>"
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def lister(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Lister) as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("page", [1, 2, 3, 1000])
def test_each_name_shows_once_wherever_pages_break(mount, lister, page):
    hidden = ["", "/b", "../x", "./x", "..", "x" * 256, "y" * 256 + "/z"]
    shown = ["a", "a-1", "a.txt", "a/", "a//b", "a/c", "b", "b.txt", "x" * 255]
    lister.keys, lister.page = [f"set/{key}" for key in hidden + shown], page
    tree = mount("s3://bucket/set/", "--no-sign-request")
    assert names_in(tree) == ["a-1", "a.txt", "a", "b", "b.txt", "x" * 255]
    assert names_in(tree / "a") == ["c"]
    assert (tree / "b").is_file()


def test_a_prefix_is_found_behind_many_neighbours(mount, lister):
    lister.keys, lister.page = ["0", "a/b", *(f"a.{n}" for n in range(500))], 1
    tree = mount("s3://bucket/", "--no-sign-request")
    assert (tree / "a").is_dir()
    assert requests(tree) == 1 + 2


def test_a_listing_larger_than_memory_still_costs_only_its_pages(mount, lister):
    lister.keys, lister.page = [f"{n:05}" + "x" * 250 for n in range(24_000)], 1000
    tree = mount("s3://bucket/", "--no-sign-request", memory="8M")
    assert names_in(tree) == lister.keys
    assert requests(tree) == 24
