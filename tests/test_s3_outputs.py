"""s3:// outputs, against MinIO behind a relay that can lose or replace its replies."""

import signal
import threading
import time
from contextlib import closing, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness.packs import Pack
from harness.writing import noise_pack, running_until

pytest_plugins = ["harness.minio"]

KEY = "dt=2026-01-01/a b+é.video"
PART = 8 << 20


def error(status, code):
    return lambda _forward: (status, {}, f"\n <Error><Code>{code}</Code></Error>".encode())


def lose_reply(forward):
    forward()


class Handler(BaseHTTPRequestHandler):
    """A fault is given the function that forwards the request, and returns a reply or None."""

    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def kind(self):
        if self.command == "PUT":
            return "part" if "?" in self.path else "put"
        if self.command == "POST":
            return "complete" if "uploadId" in self.path else "begin"
        return self.command.lower()

    def do_PUT(self):
        def forward():
            with closing(HTTPConnection(self.server.target, timeout=30)) as connection:
                connection.request(self.command, self.path, body, dict(self.headers))
                reply = connection.getresponse()
                return reply.status, dict(reply.getheaders()), reply.read()

        size = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(size)
        self.close_connection = True
        if len(body) < size:
            return
        self.server.seen.append(self.kind())
        faults = self.server.faults.get(self.kind())
        if reply := faults.pop(0)(forward) if faults else forward():
            self.answer(*reply)

    do_HEAD = do_GET = do_POST = do_DELETE = do_PUT

    def answer(self, status, headers, body):
        self.send_response_only(status)
        headers.pop("Transfer-Encoding", None)
        for name, value in {"Content-Length": len(body), **headers, "Connection": "close"}.items():
            self.send_header(name, value)
        with suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(body)


@pytest.fixture
def relay(bucket, monkeypatch):
    """Its `faults` has a list for each kind of request. No upload may be left behind."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.target, server.faults, server.seen = bucket.minio.host, {}, []
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()
    assert not has_upload(bucket)


def has_upload(bucket):
    return b"<Upload>" in bucket.minio.request("GET", f"/{bucket.name}", query="uploads=")


def is_empty(bucket):
    return b"<Key>" not in bucket.minio.request("GET", f"/{bucket.name}")


@pytest.fixture(scope="module")
def packs(tmp_path_factory):
    """By the request that commits them."""
    folder = tmp_path_factory.mktemp("packs")
    sizes = {"put": 1000, "complete": PART + 300000}
    return {kind: noise_pack(folder / f"{kind}.video", size) for kind, size in sizes.items()}


either_commit = pytest.mark.parametrize("commit", ["put", "complete"])


@pytest.mark.parametrize(("size", "parts"), [(PART, 0), (PART + 1, 2), (3 * PART, 3)])
def test_an_object_takes_the_fewest_parts(gopfs, bucket, relay, tmp_path, size, parts):
    pack = noise_pack(tmp_path / "a.video", size - 33)
    assert pack.stat().st_size == size
    gopfs("merge", "--memory", "64M", "-o", bucket.uri(KEY), pack)
    assert bucket.get(KEY) == pack.read_bytes()
    assert relay.seen[1:] == (["begin", *["part"] * parts, "complete"] if parts else ["put"])


def test_pack_writes_what_it_would_write_to_a_file(gopfs, bucket, corpus, tmp_path):
    video = bucket.put("in.mp4", corpus / "aac.mp4")
    gopfs.pack(bucket.uri(KEY), video)
    assert bucket.get(KEY) == gopfs.pack(tmp_path / "a.video", corpus / "aac.mp4").read_bytes()
    gopfs("verify", bucket.uri(KEY))


@either_commit
def test_only_force_replaces_an_object(gopfs, bucket, relay, packs, commit):
    out = bucket.put(KEY, b"old")
    assert "--force" in gopfs("merge", "-o", out, packs[commit], status=1).stderr
    assert relay.seen == ["head"]
    gopfs("merge", "--force", "-o", out, packs[commit])
    assert bucket.get(KEY) == packs[commit].read_bytes()


@either_commit
@pytest.mark.parametrize("answered", [True, False])
def test_the_first_of_two_writers_wins(gopfs, bucket, relay, packs, commit, answered):
    def overtake(forward):
        bucket.put(KEY, b"theirs")
        return forward() if answered else None

    relay.faults[commit] = [overtake]
    done = gopfs("merge", "-o", bucket.uri(KEY), packs[commit], status=1)
    assert "the object exists" in done.stderr
    assert bucket.get(KEY) == b"theirs"


@either_commit
def test_a_commit_whose_reply_is_lost_is_recognised(gopfs, bucket, relay, packs, commit):
    relay.faults[commit] = [lose_reply]
    gopfs("merge", "-o", bucket.uri(KEY), packs[commit])
    assert bucket.get(KEY) == packs[commit].read_bytes()


def test_a_commit_that_cannot_be_settled_is_no_lost_race(gopfs, bucket, relay, packs):
    relay.faults = {"put": [lose_reply], "head": [lambda _: (403, {}, b"")] * 2}
    done = gopfs("merge", "-o", bucket.uri(KEY), packs["put"], status=1)
    assert "may or may not have been written" in done.stderr


def test_passing_faults_are_retried(gopfs, bucket, relay, packs):
    relay.faults["part"] = [error(503, "SlowDown"), lose_reply]
    relay.faults["complete"] = [error(200, "InternalError")]
    gopfs("merge", "-o", bucket.uri(KEY), packs["complete"])
    assert bucket.get(KEY) == packs["complete"].read_bytes()


@pytest.mark.parametrize(
    ("kind", "fault", "cause"),
    [
        ("part", error(403, "AccessDenied"), "AccessDenied"),
        ("complete", error(200, "InvalidPart"), "InvalidPart"),
        ("complete", lambda _: (200, {}, b"   "), "does not confirm"),
    ],
)
def test_a_failure_aborts_the_upload(gopfs, bucket, relay, packs, kind, fault, cause):
    relay.faults[kind] = [fault]
    done = gopfs("merge", "-o", bucket.uri(KEY), packs["complete"], status=1)
    assert done.stderr.startswith(f"gopfs: {bucket.uri(KEY)}: ")
    assert cause in done.stderr
    assert is_empty(bucket)


def test_a_damaged_input_aborts_the_upload(gopfs, bucket, relay, packs, tmp_path):
    bad = Pack([b"a"], [b"no index"], [(1, 0, 0)]).write(tmp_path / "bad.video")
    gopfs("merge", "-o", bucket.uri(KEY), packs["complete"], bad, status=1)
    assert relay.seen[-1] == "delete"
    assert is_empty(bucket)


@pytest.mark.parametrize(("number", "kind"), [(signal.SIGINT, "part"), (signal.SIGTERM, "begin")])
def test_a_signal_aborts_the_upload(bucket, relay, packs, number, kind):
    signalled = threading.Event()

    def hold(forward):
        reply = forward()
        signalled.wait(30)
        time.sleep(0.2)
        return reply

    relay.faults[kind] = [hold]
    args = ["merge", "-o", bucket.uri(KEY), packs["complete"]]
    with running_until(lambda: kind in relay.seen and has_upload(bucket), *args) as process:
        process.send_signal(number)
        signalled.set()
        assert process.wait(20) == -number
    assert is_empty(bucket)


def test_the_output_is_never_an_input(gopfs, bucket, packs):
    pack = bucket.put(KEY, packs["put"])
    done = gopfs("merge", "--force", "-o", pack, pack, pack, status=1)
    assert "both an input and the output" in done.stderr
    assert bucket.get(KEY) == packs["put"].read_bytes()


def test_a_wrong_place_is_named(gopfs, bucket, packs):
    for out, cause in [(bucket.uri("a/"), "not an object"), ("s3://absent/a", "NoSuchBucket")]:
        assert cause in gopfs("merge", "-o", out, packs["put"], status=1).stderr
