"""What particular stores and accounts demand: Object Lock, FIPS, certificates and Aliyun OSS."""

import subprocess
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness.minio import KEY, SECRET
from harness.network import s3_error
from harness.writing import noise_pack

pytest_plugins = ["harness.minio", "harness.network"]

KEYS = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}


class Store(BaseHTTPRequestHandler):
    """Answers as OSS does. As a proxy, it notes where a client wants to go, and refuses."""

    def log_message(self, *_):
        pass

    def version_string(self):
        return self.server.brand

    def answer(self, status, body=""):
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body.encode())

    def do_CONNECT(self):
        self.server.seen.append(self.path)
        self.answer(403)

    def do_HEAD(self):
        self.answer(404)

    def do_GET(self):
        self.answer(200, f"<VersioningConfiguration>{self.server.state}</VersioningConfiguration>")

    def do_PUT(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if "If-None-Match" in self.headers:
            self.answer(**s3_error(501, "NotImplemented"))
        elif self.server.seen and self.headers["x-oss-forbid-overwrite"] == "true":
            self.answer(**s3_error(409, "FileAlreadyExists"))
        else:
            self.server.seen.append(body)
            self.answer(200)


@pytest.fixture
def store():
    with ThreadingHTTPServer(("127.0.0.1", 0), Store) as server, ExitStack() as stack:
        server.brand, server.state, server.seen = "AliyunOSS", "", []
        server.base = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        stack.callback(server.shutdown)
        yield server


def test_the_first_writer_wins_on_oss(gopfs, store, tmp_path):
    pack, env = noise_pack(tmp_path / "a.video", 100), {**KEYS, "AWS_ENDPOINT_URL": store.base}
    gopfs("merge", "-o", "s3://lake/a", pack, env=env)
    assert "exists" in gopfs("merge", "-o", "s3://lake/a", pack, env=env, status=1).stderr
    assert store.seen == [pack.read_bytes()]


@pytest.mark.parametrize(
    ("brand", "state"), [("AliyunOSS", "Enabled"), ("AliyunOSS", "Suspended"), ("Other", "")]
)
def test_a_store_without_exclusive_creation_cannot_commit(gopfs, store, tmp_path, brand, state):
    store.brand, store.state = brand, f"<Status>{state}</Status>"
    pack, env = noise_pack(tmp_path / "a.video", 100), {**KEYS, "AWS_ENDPOINT_URL": store.base}
    assert "cannot commit" in gopfs("merge", "-o", "s3://lake/a", pack, env=env, status=1).stderr
    assert not store.seen
    gopfs("merge", "--force", "-o", "s3://lake/a", pack, env=env)
    assert store.seen == [pack.read_bytes()]


@pytest.mark.parametrize("size", [100, 9 << 20])
def test_a_bucket_with_object_lock_takes_uploads(gopfs, bucket, tmp_path, size):
    bucket.name += "-locked"
    place = f"/{bucket.name}"
    bucket.minio.request("PUT", place, headers={"x-amz-bucket-object-lock-enabled": "true"})
    rule = "<DefaultRetention><Mode>GOVERNANCE</Mode><Days>1</Days></DefaultRetention>"
    inside = f"<ObjectLockEnabled>Enabled</ObjectLockEnabled><Rule>{rule}</Rule>"
    body = f"<ObjectLockConfiguration>{inside}</ObjectLockConfiguration>"
    bucket.minio.request("PUT", place, body.encode(), "object-lock=")
    pack = noise_pack(tmp_path / "a.video", size)
    gopfs("merge", "-o", bucket.uri("a"), pack)
    assert bucket.get("a") == pack.read_bytes()


@pytest.mark.parametrize("key", ["a/../b+ é.mp4", "a//b+ é.mp4"])
def test_a_key_that_is_no_path_is_signed_as_it_is(gopfs, bucket, key):
    """MinIO holds no such keys, so only its reason for refusing can be checked."""
    said = gopfs("ls", bucket.uri(key), status=1).stderr
    assert "XMinioInvalid" in said or "NoSuchKey" in said


def test_s3s_message_is_quoted_without_secrets(gopfs, faulty):
    words = f"Ask Ann. '{KEY}' {SECRET} ({SECRET[4:14]}) x=hush {'0f' * 32} end\nsecond line"
    server = faulty(faults=[s3_error(403, "AccessDenied", f"<Message>{words}</Message>")])
    env = {**KEYS, "AWS_ENDPOINT_URL": server.base, "AWS_SESSION_TOKEN": "hush"}
    said = gopfs("ls", "s3://lake/a.mp4", env=env, status=1).stderr
    assert "AccessDenied): Ask Ann. ... ... ... ... ... end" in said
    assert "second" not in said


def test_a_profile_names_the_certificates(gopfs, faulty, tmp_path):
    pem, config = tmp_path / "server.pem", tmp_path / "config"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "-"]
    pem.write_bytes(subprocess.run([*make.split(), *names], capture_output=True, check=True).stdout)
    server = faulty(pem)
    (server.root / "lake").symlink_to(".")
    env = {**KEYS, "AWS_ENDPOINT_URL": server.base, "AWS_CONFIG_FILE": config}
    env["AWS_CA_BUNDLE"] = None
    assert "certificate" in gopfs("ls", "s3://lake/a.mp4", env=env, status=1).stderr
    config.write_text(f"[default]\nca_bundle = {pem}\n")
    gopfs("ls", "s3://lake/a.mp4", env=env)


@pytest.mark.parametrize(
    ("region", "role", "host"),
    [
        ("us-east-2", False, "lake.s3-fips"),
        ("us-east-2", True, "sts-fips"),
        ("us-gov-west-1", True, "sts"),
    ],
)
def test_fips_endpoints_are_asked_of_the_proxy(gopfs, store, tmp_path, region, role, host):
    config = tmp_path / "config"
    env = {"https_proxy": store.base, "no_proxy": None, "NO_PROXY": None, "AWS_REGION": region}
    env |= {"AWS_CONFIG_FILE": config, "AWS_ENDPOINT_URL": None}
    if role:
        config.write_text("[default]\nuse_fips_endpoint = true\n")
        env |= {"AWS_ROLE_ARN": "arn", "AWS_WEB_IDENTITY_TOKEN_FILE": config}
    else:
        env |= {**KEYS, "AWS_USE_FIPS_ENDPOINT": "True"}
    gopfs("ls", "s3://lake/a.mp4", env=env, status=1)
    assert set(store.seen) == {f"{host}.{region}.amazonaws.com:443"}
