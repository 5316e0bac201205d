"""`gopfs serve`, as HTTP clients and players see it."""

import json
import os
import random
import re
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from urllib.parse import quote, urljoin

import pytest

from chromium import open_browser
from harness.media import encode, ffprobe, framemd5
from harness.network import wait_for_request
from harness.program import PATIENCE
from harness.samples import samples
from harness.served import Served

pytest_plugins = ["harness.network"]
pytestmark = pytest.mark.concurrent

DATA = random.Random(0).randbytes(700_000)
ODD_NAMES = [b"a b+c.txt", b"100%.txt", b"%41.txt", b"?#&.txt", "é".encode(), b"\xff\n", b"..."]
JSON = {"Accept": "application/json"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    top = tmp_path_factory.mktemp("serve")
    (top / "outside.txt").write_text("not in the tree")
    folder = top / "data"
    (folder / "odd").mkdir(parents=True)
    (folder / "site").mkdir()
    (folder / "data.bin").write_bytes(DATA)
    (folder / "empty").touch()
    for name in ODD_NAMES:
        (folder / "odd" / os.fsdecode(name)).write_bytes(name)
    for name in ("index.html", "a.SVG", "a.xml", "a.js", "a.xhtml"):
        (folder / "site" / name).write_text("<script>theirs()</script>")
    (folder / "site/up").symlink_to("../..")
    encode(folder / "a.mp4", frames=50)
    (folder / "p.video").symlink_to(samples() / "v2.video")
    return folder


@pytest.fixture(scope="module")
def served(folder):
    with Served(folder, "--cache-dir=") as server:
        yield server


def test_the_url_is_on_loopback_and_its_secret_is_new(served, folder):
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/[0-9a-f]{32}/", served.url)
    with Served(folder) as other:
        assert other.prefix != served.prefix


def test_nothing_is_served_without_the_secret(served):
    secret = served.prefix.strip("/")
    near = secret[:-1] + ("0" if secret[-1] != "0" else "1")
    for wrong in ("/", f"/{near}/", f"/{secret[:-1]}/", f"/{secret}0/", f"/x/{secret}/"):
        for path in ("", "data.bin"):
            reply = served.ask(path, prefix=wrong)
            assert reply.status == 403
            assert secret not in f"{reply.headers}{reply.body}"


@pytest.mark.parametrize("method", ["PUT", "POST", "DELETE"])
def test_it_is_read_only(served, method):
    reply = served.ask("data.bin", method=method)
    assert (reply.status, reply.headers["Allow"]) == (405, "GET, HEAD")


@pytest.mark.parametrize(
    ("path", "kind"),
    [
        ("data.bin", "application/octet-stream"),
        ("empty", "application/octet-stream"),
        ("a.mp4/meta.json", "application/json"),
        ("a.mp4/gops.jsonl", "application/x-ndjson"),
        ("a.mp4/clips/3-30.mp4", "video/mp4"),
        ("a.mp4/clips/0-@crop=96x96+1+0.npy", "application/octet-stream"),
        ("a.mp4/frames/3.jpg", "image/jpeg"),
        ("p.video/rows/5.png", "image/png"),
    ],
)
def test_a_file_has_its_bytes_and_its_type(gopfs, served, folder, path, kind):
    wanted = gopfs.cat(folder, path)
    got, head = served.ask(path), served.ask(path, method="HEAD")
    assert (got.status, got.body, head.status) == (200, wanted, 200)
    for reply in (got, head):
        assert reply.headers["Content-Type"] == kind
        assert reply.headers["Content-Length"] == str(len(wanted))
        assert reply.headers["Accept-Ranges"] == "bytes"


@pytest.mark.parametrize(
    ("asked", "part"),
    [
        ("0-0", slice(1)),
        ("0-", slice(None)),
        ("1000-600000", slice(1000, 600001)),
        ("699999-", slice(-1, None)),
        ("5-" + "9" * 30, slice(5, None)),
        ("-7", slice(-7, None)),
        ("-9999999", slice(None)),
    ],
)
def test_a_range(served, asked, part):
    reply = served.ask("data.bin", {"Range": f"bytes={asked}"})
    start, stop, _ = part.indices(len(DATA))
    assert (reply.status, reply.body) == (206, DATA[part])
    assert reply.headers["Content-Range"] == f"bytes {start}-{stop - 1}/{len(DATA)}"


@pytest.mark.parametrize("asked", ["700000-", "700000-700001", "-0", "9" * 30 + "-"])
def test_a_range_past_the_end(served, asked):
    reply = served.ask("data.bin", {"Range": f"bytes={asked}"})
    assert (reply.status, reply.headers["Content-Range"]) == (416, "bytes */700000")


@pytest.mark.parametrize(
    "asked", ["bytes=5-2", "bytes=-", "bytes=0-1,5-6", "frames=0-1", "bytes=x"]
)
def test_any_other_range_gives_the_whole(served, asked):
    reply = served.ask("data.bin", {"Range": asked})
    assert (reply.status, reply.body) == (200, DATA)


def test_conditions_go_by_the_etag_on_one_connection(served):
    etag = served.ask("data.bin").headers["ETag"]
    other = served.ask("empty").headers["ETag"]
    cases = [
        ({"If-None-Match": etag}, 304, b""),
        ({"If-None-Match": f"{other}, W/{etag}"}, 304, b""),
        ({"If-None-Match": other}, 200, DATA),
        ({"If-Range": etag, "Range": "bytes=1-2"}, 206, DATA[1:3]),
        ({"If-Range": other, "Range": "bytes=1-2"}, 200, DATA),
        ({"If-Range": f"W/{etag}", "Range": "bytes=1-2"}, 200, DATA),
        ({"If-Match": etag}, 200, DATA),
        ({"If-Match": other}, 412, b"the file has another ETag\n"),
    ]
    with closing(served.connect()) as connection:
        connection.connect()
        first = connection.sock
        for headers, status, body in cases:
            connection.request("GET", served.prefix + "data.bin", headers=headers)
            reply = connection.getresponse()
            assert (reply.status, reply.read()) == (status, body), headers
        assert connection.sock is first


def test_a_file_that_changes_is_never_cached(served):
    first = served.ask(".gopfs/stats.json")
    assert first.headers["Cache-Control"] == "no-store"
    assert served.ask(".gopfs/stats.json", {"If-None-Match": first.headers["ETag"]}).status == 200


def test_a_directory_gains_its_slash(served):
    for path in ("a.mp4", "a.mp4/gops", ""):
        url = (served.url + path).rstrip("/")
        reply = served.ask("", prefix=(served.prefix + path).rstrip("/"))
        assert (reply.status, urljoin(url, reply.headers["Location"])) == (301, url + "/")


def test_a_listing_leads_to_files_of_any_name(served):
    entries = json.loads(served.ask("odd/", JSON).body)
    assert {served.read("odd/" + entry["href"]) for entry in entries} == set(ODD_NAMES)
    assert {entry["name"] for entry in entries} == {n.decode(errors="replace") for n in ODD_NAMES}
    assert served.read("odd/a%20b+c.txt?ignored=1") == b"a b+c.txt"
    top = json.loads(served.ask("", JSON).body)
    assert {"name": "a.mp4", "type": "directory", "href": "a.mp4/"} in top
    assert json.loads(served.ask("a.mp4/frames/", JSON).body) == []


def test_a_long_listing_is_whole(tmp_path):
    names = [f"{n:05}{'x' * 100}.mp4" for n in range(3000)]
    (tmp_path / "list").write_text("".join(f"{tmp_path}/{name}\n" for name in names))
    with Served("--list", tmp_path / "list") as server:
        entries = json.loads(server.ask("", JSON).body)
    assert [entry["name"] for entry in entries] == [".gopfs", *names]


def test_no_path_leaves_the_tree(served, folder):
    paths = {
        "../outside.txt": 400,
        "%2e%2E/outside.txt": 400,
        "odd%2f..%2f..%2foutside.txt": 400,
        "p.video/rows/5.png/../../../../../outside.txt": 400,
        "data.bin%00.png": 400,
        "site/up/outside.txt": 404,
        quote(str(folder.parent / "outside.txt")): 404,
    }
    assert {path: served.ask(path).status for path in paths} == paths


def test_a_sources_own_documents_are_sandboxed(served):
    for name in ("index.html", "a.SVG", "a.xml", "a.xhtml", "a.js"):
        headers = served.ask(f"site/{name}").headers
        assert headers["Content-Security-Policy"].startswith("sandbox; default-src 'none';")
        assert headers["Referrer-Policy"] == "no-referrer"
        assert headers["X-Content-Type-Options"] == "nosniff"
        assert "script" not in headers["Content-Type"]


def test_in_a_browser_they_neither_run_nor_tell_the_secret(faulty, tmp_path):
    other = faulty(canned={"/link": {"headers": {"Content-Type": "text/html"}, "body": "there"}})
    script = "<script>document.documentElement.id = 'ran'</script>"
    (tmp_path / "a.svg").write_text(f'<svg xmlns="http://www.w3.org/2000/svg">{script}</svg>')
    (tmp_path / "index.html").write_text(
        f'{script}<meta name="referrer" content="unsafe-url"><img src="{other.url("image")}">'
        f'<a referrerpolicy="unsafe-url" href="{other.url("link")}">click</a>'
    )
    with Served(tmp_path) as server, open_browser() as browser:
        for name in ("a.svg", "index.html"):
            browser.open(server.url + name)
            assert browser.evaluate("[document.documentElement.id, origin]") == ["", "null"]
        with browser.navigating():
            browser.click("a")
    requests = [request for request in other.requests() if "favicon" not in request["target"]]
    assert [request["target"] for request in requests] == ["/link"]
    assert server.prefix.strip("/") not in str(requests)


def test_a_directory_gives_our_page_and_not_the_sources(served):
    for directory, name in [("", "index.html"), ("site/", "%25index.html")]:
        reply = served.ask(directory)
        assert (reply.status, reply.body) == (200, served.read(directory + name))
        assert reply.headers["Content-Type"] == "text/html; charset=utf-8"
        assert reply.headers["Content-Security-Policy"].startswith("default-src 'self';")
        assert b"theirs()" not in reply.body


def test_ffmpeg_plays_and_seeks(served, folder):
    frames = framemd5(folder / "a.mp4")
    assert framemd5(served.url + "a.mp4/video.mp4") == frames
    assert framemd5(served.url + "a.mp4/clips/7-33.mp4") == frames[7:33]
    assert ffprobe(served.url + "a.mp4/gops/1.mp4", "-show_streams")["streams"][0]["width"] == 128


def test_many_clients_at_once(served):
    def read(start):
        return served.ask("data.bin", {"Range": f"bytes={start}-"}).body == DATA[start:]

    with ThreadPoolExecutor(16) as pool:
        assert all(pool.map(read, range(0, len(DATA), 11_000)))


def test_a_missing_name_has_its_cause(served):
    reply = served.ask("a.mp4/frames/50.png")
    assert (reply.status, reply.headers["Content-Type"]) == (404, "text/plain; charset=utf-8")
    assert b"the video has 50 frames" in reply.body
    assert served.ask("data.bin/").status == served.ask("favicon.ico").status == 404
    errors = served.read(".gopfs/errors.jsonl")
    assert json.loads(errors.splitlines()[-1])["path"] == "a.mp4/frames/50.png"
    assert served.prefix.strip("/") not in errors.decode() + served.log


@pytest.mark.parametrize(("fault", "status"), [(403, 403), (412, 409), (400, 500), ("stall", 504)])
def test_a_failure_of_the_first_read_is_the_status(faulty, fault, status):
    remote = faulty()
    with Served(remote.url("a.mp4") + "?token=hush", "--timeout=1") as server:
        assert server.ask("gops/30.mp4", method="HEAD").status == 200
        remote.set(faults=[fault])
        reply = server.ask("gops/30.mp4")
        assert reply.status == status
        assert "gops/30.mp4" in reply.body.decode()
        assert reply.body.decode() in server.log
        assert "hush" not in server.log + server.read(".gopfs/errors.jsonl").decode()


def test_a_large_file_is_streamed_and_a_late_failure_breaks_the_connection(tmp_path):
    with (tmp_path / "large").open("wb") as file:
        file.truncate(1 << 40)
    with Served(tmp_path) as server, closing(server.connect()) as connection:
        connection.request("GET", server.prefix + "large")
        reply = connection.getresponse()
        assert (reply.length, reply.read(1 << 20)) == (1 << 40, bytes(1 << 20))
        os.truncate(tmp_path / "large", 0)
        while reply.read(1 << 20):
            assert reply.length > 1 << 39
        assert reply.length > 0
        assert "large" in server.log


def sockets_of(process):
    count = 0
    for path in Path(f"/proc/{process.pid}/fd").iterdir():
        count += "socket:" in os.path.realpath(path)
    return count


def test_a_client_that_leaves_cancels_its_request(faulty):
    remote = faulty()
    with Served(remote.url("a.mp4"), "--timeout=10m") as server:
        assert server.ask("gops/30.mp4", method="HEAD").status == 200
        remote.set(faults=["stall"])
        with closing(server.connect()) as connection:
            connection.request("GET", server.prefix + "gops/30.mp4")
            wait_for_request(remote)
            busy = sockets_of(server.process)
        # Both the client's socket and that to the stalled server go.
        deadline = time.monotonic() + PATIENCE
        while sockets_of(server.process) > busy - 2:
            assert time.monotonic() < deadline
            time.sleep(0.02)
        remote.set()
        assert server.read("gops/30.mp4")
        assert (server.log, server.read(".gopfs/errors.jsonl")) == ("", b"")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_it_while_clients_wait(faulty, number):
    remote = faulty()
    with (
        Served(remote.url("a.mp4"), "--timeout=10m") as server,
        closing(server.connect()) as client,
    ):
        remote.set(faults=["stall"])
        client.request("GET", server.prefix + "gops/30.mp4")
        wait_for_request(remote)
        with socket.create_connection(server.address):
            server.process.send_signal(number)
            assert server.process.wait(PATIENCE) == 0


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


def test_ipv6_is_served_where_the_machine_has_it(gopfs, folder):
    if not has_ipv6():
        assert (
            "cannot listen on [::1]:0"
            in gopfs("serve", folder, "--listen=[::1]:0", status=1).stderr
        )
        return
    with Served(folder, "--listen", "[::1]:0") as server:
        assert server.url.startswith("http://[::1]:")
        assert server.read("data.bin") == DATA


def test_a_port_is_refused_while_it_is_busy_and_free_at_once_afterwards(gopfs, folder):
    with Served(folder, "--listen", "localhost:0") as server:
        address = f"localhost:{server.address[1]}"
        assert server.ask("empty", {"Connection": "close"}).status == 200
        done = gopfs("serve", folder, "--listen", address, status=1)
        assert (done.stdout, done.stderr) == (
            "",
            f"gopfs: cannot listen on {address}: Address already in use\n",
        )
    with Served(folder, "--listen", address) as server:
        assert server.url.startswith(f"http://{address}/")


@pytest.mark.parametrize("address", ["localhost", "::1:80", "[::1]", "127.0.0.1:65536", ""])
def test_a_wrong_address_is_wrong_usage(gopfs, folder, address):
    assert "HOST:PORT" in gopfs("serve", folder, "--listen", address, status=2).stderr


def test_a_bad_source_prints_no_url(gopfs, tmp_path):
    done = gopfs("serve", tmp_path / "missing.mp4", status=1)
    assert (done.stdout, "No such file" in done.stderr) == ("", True)
