"""HTTP sources: ranges, redirects, credentials, TLS and proxies."""

import base64
import json
import subprocess
import time

import pytest

from harness.media import framemd5, gop_files
from harness.network import all_that_is_kept, noisy_video, random_file

pytest_plugins = ["harness.network"]

VIDEO = "video.mp4"
NO_CA = dict.fromkeys(["SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE"])


def redirect(location, status=302):
    return {"status": status, "headers": {"Location": location}, "body": "moved"}


@pytest.fixture(scope="module")
def original():
    return noisy_video().read_bytes()


def test_gops_over_http_are_exact_and_share_connections(faulty, mount):
    server = faulty()
    mounted = mount(server.url("a.mp4"))
    for gop in (40, 7, 23, 55, 31):
        (mounted / f"gops/{gop}.mp4").read_bytes()
    seen = server.requests()
    assert {request["method"] for request in seen} == {"GET"}
    assert len({request["port"] for request in seen}) == 1
    assert all("if-match" in request["headers"] for request in seen[1:])
    assert mounted.stats()["requests"] == len(seen)
    assert framemd5(*gop_files(mounted)[:8]) == framemd5(noisy_video())[:32]


@pytest.mark.parametrize("habit", ["status 200", "capped", "no suffix"])
def test_servers_with_odd_ranges_give_the_right_bytes(faulty, gopfs, original, habit):
    server = faulty(faults=[habit])
    gopfs.pack(server.root / "a.video", noisy_video())
    assert gopfs.cat(server.url("a.video"), f"000000/{VIDEO}") == original


@pytest.mark.parametrize(
    ("habit", "cause"),
    [
        ("no ranges", "ignores range requests"),
        ("shifted", "when asked for"),
        ("whole body", "contradicts its Content-Range"),
        ({"status": 206, "body": "x"}, "no Content-Range"),
        ({"status": 206, "headers": {"Content-Range": "bytes 9-0/5"}}, "invalid Content-Range"),
        (401, "HTTP 401"),
        (404, "not found"),
        (redirect("/a.mp4"), "redirects"),
        (redirect("file:///dev/null"), "cannot follow the redirect"),
    ],
)
def test_a_server_that_cannot_serve_is_one_clear_line(faulty, gopfs, habit, cause):
    server = faulty(faults=[habit])
    failed = gopfs("cat", server.url("a.mp4"), VIDEO, status=1)
    (line,) = failed.stderr.splitlines()
    assert server.url("a.mp4") in line
    assert cause in line
    assert not failed.stdout
    assert len(server.requests()) <= 11


@pytest.mark.parametrize("size", [0, 1, 16383, 16384, 16385])
def test_files_around_the_size_of_the_first_request(faulty, mount_urls, size):
    server = faulty()
    data = random_file(server.root / "x.bin", size)
    assert (mount_urls(server.url("x.bin")) / "x.bin").read_bytes() == data


@pytest.mark.parametrize(
    ("name", "typed"),
    [
        ("my café.mp4", "my café.mp4"),
        ("my café.mp4", "my%20caf%C3%A9.mp4"),
        ("100% [a+b].mp4", "100% [a+b].mp4"),
        ("b.mp4", "b.mp4#t=10"),
        ("b.mp4", "b.mp4?name=two words"),
    ],
)
def test_urls_as_people_type_them(faulty, gopfs, original, name, typed):
    server = faulty()
    (server.root / "a.mp4").rename(server.root / name)
    assert gopfs.cat(f"{server.base.upper()}/{typed}", VIDEO) == original


@pytest.mark.parametrize("url", ["http://", "http://u:hush@127.0.0.1:port/a.mp4?hush"])
def test_an_invalid_url_is_refused_without_its_secrets(gopfs, url):
    message = gopfs("ls", url, status=1).stderr
    assert "not a valid URL" in message
    assert "hush" not in message


def test_a_redirect_is_followed_once_and_again_when_its_target_expires(faulty, mount, gopfs):
    store = faulty()
    front = faulty(canned={"/v.mp4": redirect(store.url("a.mp4") + "?ticket=1")})
    mounted = mount(front.url("v.mp4"))
    (mounted / "gops/30.mp4").read_bytes()
    assert len(front.requests()) == 1

    store.set(script=[403])
    front.set(canned={"/v.mp4": redirect(store.url("a.mp4") + "?ticket=2", 307)})
    for name in ("gops/10.mp4", "gops/50.mp4"):
        assert (mounted / name).read_bytes() == gopfs.cat(noisy_video(), name)
    assert len(front.requests()) == 1
    assert [request["target"][-1] for request in store.requests()] == ["1", "2", "2"]


@pytest.mark.parametrize("kind", ["login", "token"])
def test_credentials_follow_redirects_within_their_origin_only(faulty, gopfs, tmp_path, kind):
    store = faulty()
    front = faulty(canned={"/1.mp4": redirect("2.mp4"), "/2.mp4": redirect(store.url("a.mp4"))})
    (tmp_path / "headers").write_text("X-Api-Key: hush\n")
    url, env, expected = front.url("1.mp4"), {"GOPFS_BEARER_TOKEN": "hush\n"}, "Bearer hush"
    if kind == "login":
        url, env = url.replace("//", "//me@home:p%2Fw@"), {}
        expected = "Basic " + base64.b64encode(b"me@home:p/w").decode()
    gopfs.cat(url, "gops/9.mp4", "--header-file", tmp_path / "headers", env=env)
    sent = [(r["headers"]["authorization"], r["headers"]["x-api-key"]) for r in front.requests()]
    assert sent == [(expected, "hush")] * 2
    names = {name for request in store.requests() for name in request["headers"]}
    assert "range" in names
    assert not names & {"authorization", "x-api-key"}


@pytest.mark.parametrize("named", [False, True])
def test_the_token_goes_to_a_lists_first_host_or_to_those_named(faulty, mount_urls, named):
    servers = [faulty(), faulty()]
    hosts = [f"127.0.0.1:{server.port}" for server in servers]
    env = {"GOPFS_BEARER_TOKEN": "hush", "GOPFS_AUTH_HOSTS": f"a.invalid, {hosts[1]}" * named}
    mounted = mount_urls(*(server.url("a.mp4") for server in servers), env=env)
    for host in reversed(hosts):
        mounted.json(f"{host}/a.mp4/meta.json")
    got = [{"authorization" in r["headers"] for r in server.requests()} for server in servers]
    assert got == [{not named}, {named}]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_header_file_as_people_save_it(faulty, gopfs, tmp_path, encoding):
    server = faulty(needs={"X-One": "a: b", "Cookie": "c=d"})
    path = tmp_path / "headers"
    path.write_bytes("X-One:a: b \r\n\r\n# a note\r\n  Cookie : c=d".encode(encoding))
    gopfs.cat(server.url("a.mp4"), "meta.json", "--header-file", path)
    assert server.requests()[0]["headers"]["x-one"] == "a: b"


@pytest.mark.parametrize("line", ["Bearer hush", "two words: hush", "range: hush"])
def test_a_bad_header_file_names_the_line_but_not_its_text(faulty, gopfs, tmp_path, line):
    (tmp_path / "headers").write_text(f"A: b\n{line}\n")
    failed = gopfs("ls", faulty().url("a.mp4"), "--header-file", tmp_path / "headers", status=1)
    assert "headers: line 2" in failed.stderr
    assert "hush" not in failed.stderr


def test_secrets_reach_no_log_json_or_cache(faulty, mount):
    server = faulty()
    query = "X-Amz-Credential=hush%2F1&X-Amz-Signature=hush+2=="
    url = server.url("a.mp4").replace("//", "//hush:hush@") + f"?{query}"
    mounted = mount(url, env={"GOPFS_BEARER_TOKEN": "hush"}, disk_cache="10M")
    (mounted / "gops/20.mp4").read_bytes()
    assert {request["target"] for request in server.requests()} == {f"/a.mp4?{query}"}

    server.set(
        faults=[{"status": 403, "body": f"<Error><Code>?{query}</Code></Error>".replace("&", "")}]
    )
    with pytest.raises(PermissionError):
        (mounted / "gops/40.mp4").read_bytes()
    meta = mounted.json("meta.json")
    assert meta["source"]["uri"] == server.url("a.mp4")
    assert server.url("a.mp4") in mounted.log
    assert "hush" not in json.dumps([meta, mounted.stats()])
    assert b"hush" not in all_that_is_kept(mounted)
    with open(f"/proc/{mounted.process.pid}/mounts") as table:
        assert not [line for line in table if "hush" in line]


def test_https_trusts_only_the_certificates_named(faulty, gopfs, tmp_path, original):
    pem = tmp_path / "server.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "-"]
    pem.write_bytes(subprocess.run([*make.split(), *names], capture_output=True, check=True).stdout)
    url = faulty(pem).url("a.mp4")
    assert "certificate" in gopfs("ls", url, status=1, env=NO_CA).stderr
    assert "none.pem" in gopfs("ls", url, "--ca-file", tmp_path / "none.pem", status=1).stderr
    assert gopfs.cat(url, VIDEO, "--ca-file", pem, env=NO_CA) == original
    for name in ("SSL_CERT_FILE", "CURL_CA_BUNDLE"):
        assert gopfs.cat(url, VIDEO, env={**NO_CA, name: pem}) == original
    wrong_name = url.replace("127.0.0.1", "localhost")
    assert "certificate" in gopfs("ls", wrong_name, "--ca-file", pem, status=1).stderr


def test_proxies_come_from_the_environment(faulty, gopfs, original):
    server, proxy = faulty(), faulty()
    env = {"http_proxy": proxy.base}
    assert gopfs.cat(server.url("a.mp4"), VIDEO, env=env) == original
    assert {request["target"] for request in proxy.requests()} == {server.url("a.mp4")}
    assert not server.requests()
    gopfs.cat(server.url("a.mp4"), "meta.json", env={**env, "no_proxy": "127.0.0.1"})
    assert not proxy.requests()

    proxy.set(faults=[407])
    env = {"https_proxy": proxy.base.replace("//", "//me:hush@")}
    message = gopfs("ls", server.url("a.mp4").replace("http", "https"), status=1, env=env).stderr
    assert "the proxy refuses" in message
    assert "hush" not in message


def test_a_wrong_port_fails_long_before_the_deadline(faulty, gopfs):
    server = faulty()
    server.close()
    started = time.monotonic()
    failed = gopfs("ls", server.url("a.mp4"), "--timeout", 60, status=1)
    assert "Connection refused" in failed.stderr
    assert time.monotonic() - started < 20
