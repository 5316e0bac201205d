"""A real MinIO on loopback: $GOPFS_MINIO, or else the one on PATH.

A test module takes the fixtures with `pytest_plugins = ["harness.minio"]`.
"""

import hashlib
import hmac
import os
import shutil
import socket
import subprocess
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import quote

import pytest

KEY, SECRET, REGION = "made-up-key", "made/up+secret:0123456789", "eu-west-3"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _signed_headers(method, host, path, query, body, more):
    stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    digest = hashlib.sha256(body).hexdigest()
    headers = {"host": host, "x-amz-content-sha256": digest, "x-amz-date": stamp}
    headers = dict(sorted({**headers, **more}.items()))
    names = ";".join(headers)
    lines = [method, path, query, *(f"{n}:{v}" for n, v in headers.items()), "", names, digest]
    scope = f"{stamp[:8]}/{REGION}/s3/aws4_request"
    summary = hashlib.sha256("\n".join(lines).encode()).hexdigest()
    key = f"AWS4{SECRET}".encode()
    for part in (*scope.split("/"), f"AWS4-HMAC-SHA256\n{stamp}\n{scope}\n{summary}"):
        key = hmac.digest(key, part.encode(), "sha256")
    fields = f"Credential={KEY}/{scope}, SignedHeaders={names}, Signature={key.hex()}"
    return {**headers, "authorization": f"AWS4-HMAC-SHA256 {fields}"}


class Minio:
    """Runs until close(). `env` is what gopfs needs to reach it."""

    def __init__(self, program, folder):
        self.port = free_port()
        self.host = f"127.0.0.1:{self.port}"
        self.env = {
            "AWS_ENDPOINT_URL": f"http://{self.host}",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_REGION": REGION,
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        settings = {
            "HOME": str(folder),
            "PATH": os.environ["PATH"],
            "MINIO_UPDATE": "off",
            "MINIO_CALLHOME_ENABLE": "off",
            "MINIO_BROWSER": "off",
            "MINIO_DOMAIN": "localhost",
            "MINIO_SITE_REGION": REGION,
            "MINIO_ROOT_USER": KEY,
            "MINIO_ROOT_PASSWORD": SECRET,
        }
        places = ["--address", self.host, "--certs-dir", folder / "certs", folder / "data"]
        with (folder / "log").open("wb") as log:
            self.process = subprocess.Popen(
                [program, "server", *places], env=settings, stdout=log, stderr=log
            )
        deadline = time.monotonic() + 30
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError, AssertionError):
                self.request("GET", "/")
                return
            time.sleep(0.05)
        self.close()
        pytest.fail(f"MinIO did not start:\n{(folder / 'log').read_text()}")

    def request(self, method, path, body=b"", query="", headers=None):
        """Send a signed request, and return the body. `query` is sorted and encoded."""
        path = quote(path)
        headers = _signed_headers(method, self.host, path, query, body, headers or {})
        with closing(HTTPConnection(self.host, timeout=30)) as connection:
            connection.request(method, f"{path}?{query}", body, headers)
            reply = connection.getresponse()
            content = reply.read()
        assert reply.status < 300, content
        return content

    def close(self):
        self.process.kill()
        self.process.wait()


class Bucket:
    def __init__(self, minio):
        self.minio, self.env = minio, minio.env
        self.name = f"test-{uuid.uuid4().hex[:12]}"
        minio.request("PUT", f"/{self.name}")

    def uri(self, key=""):
        return f"s3://{self.name}/{key}"

    def put(self, key, content):
        """Store bytes or a Path's content, and return the URI."""
        body = content.read_bytes() if isinstance(content, Path) else content
        self.minio.request("PUT", f"/{self.name}/{key}", body)
        return self.uri(key)

    def put_all(self, objects):
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(self.put, objects, objects.values()))

    def get(self, key):
        return self.minio.request("GET", f"/{self.name}/{key}")

    def delete(self, key):
        self.minio.request("DELETE", f"/{self.name}/{key}")


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    program = os.environ.get("GOPFS_MINIO") or shutil.which("minio")
    if not program:
        pytest.skip("MinIO is absent: run scripts/test, or set GOPFS_MINIO")
    folder = tmp_path_factory.mktemp("minio")
    with closing(Minio(program, folder)) as server:
        yield server


@pytest.fixture
def bucket(minio, monkeypatch):
    """A new bucket, with this test's environment set to reach it."""
    for name, value in minio.env.items():
        monkeypatch.setenv(name, value)
    return Bucket(minio)
