"""What the tests of remote sources share: `pytest_plugins = ["harness.network"]`."""

import errno
import os
import random
import time
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from harness.corpus import made_once
from harness.faulty_server import FaultyServer
from harness.media import X264, encode
from harness.program import PATIENCE

NOISY = f"-vf noise=alls=60:allf=t {X264}:keyint=4 -crf 8"


def noisy_video():
    """60 GOPs, each larger than the bytes that come with opening a source."""
    folder = made_once("noisy", NOISY, lambda out: encode(out / "a.mp4", NOISY, frames=240))
    return folder / "a.mp4"


def random_file(path, size, seed=0):
    """Put a new file in the place of any other, and return its bytes."""
    data = random.Random(seed).randbytes(size)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_name("partial").write_bytes(data)
    path.with_name("partial").replace(path)
    return data


def failure_of(path):
    """The name of the errno with which reading `path` fails."""
    with pytest.raises(OSError) as caught:
        path.read_bytes()
    return errno.errorcode[caught.value.errno]


def read_until_done(path):
    """The bytes, and how many tries timed out."""
    for failures in range(40):
        try:
            return path.read_bytes(), failures
        except OSError as error:
            if error.errno != errno.ETIMEDOUT:
                raise
    pytest.fail("trying again never gets there")


def wait_for_request(server, fault=None):
    """Until a FaultyServer has got a request: any, or one that meets `fault`."""
    deadline = time.monotonic() + PATIENCE
    while not any(fault in (None, request["fault"]) for request in server.requests()):
        assert time.monotonic() < deadline, "no request came"
        time.sleep(0.005)


def all_that_is_kept(mounted):
    """The log, and every name and byte in the cache directory."""
    files = [path for path in Path(mounted.cache_dir).rglob("*") if path.is_file()]
    assert files, "the cache directory is empty"
    return b"".join([mounted.log.encode(), *(os.fsencode(f) + f.read_bytes() for f in files)])


def s3_error(status, code, more=""):
    return {"status": status, "body": f"<Error><Code>{code}</Code>{more}</Error>"}


@pytest.fixture
def faulty(tmp_path):
    """faulty(**settings) starts a FaultyServer for tmp_path/www, which has the noisy a.mp4."""
    root = tmp_path / "www"
    root.mkdir()
    (root / "a.mp4").write_bytes(noisy_video().read_bytes())
    with ExitStack() as stack:

        def start(certificate=None, **settings):
            server = stack.enter_context(closing(FaultyServer(root, certificate)))
            server.set(**settings)
            return server

        yield start


@pytest.fixture
def mount_urls(mount, tmp_path):
    """mount_urls(*urls, **options) mounts a list, in which any file passes through as it is."""

    def start(*urls, **options):
        listing = tmp_path / "list.txt"
        listing.write_text("".join(f"{url}\n" for url in urls))
        return mount(None, "--list", listing, **options)

    return start
