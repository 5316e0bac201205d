"""Fixtures for the end-to-end tests, and the environment that they run in."""

import os
import signal
import tempfile
from contextlib import ExitStack

import pytest

pytest.register_assert_rewrite("harness")

from harness import ROOT  # noqa: E402
from harness.corpus import corpus_folder  # noqa: E402
from harness.program import PROGRAM, Gopfs, Mount  # noqa: E402
from harness.server import Server  # noqa: E402

SHARED = ROOT.parent / "shared"


def pytest_configure():
    """nohup and a shell's `&` make us ignore signals, and gopfs would inherit and respect that.

    A handler that does nothing ignores them too, but our children start with the default.
    """
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture(scope="session", autouse=True)
def clean_environment(tmp_path_factory):
    """Keep the user's proxy, credentials and cache away from every process that tests start."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.lower().endswith("_proxy") or name.startswith(
                ("AWS_", "XDG_", "HF_", "HUGGING")
            ):
                patch.delenv(name)
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("HF_ENDPOINT", "http://127.0.0.1:1")  # Closed, so no test reaches the Hub.
        patch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
        patch.setenv("SVT_LOG", "0")
        # By default a finding exits 1, as an ordinary failure does, or doesn't exit at all.
        for name in ("ASAN_OPTIONS", "TSAN_OPTIONS", "UBSAN_OPTIONS"):
            patch.setenv(name, "halt_on_error=1:exitcode=99", prepend=":")
        leaks = ROOT / "tests/harness/leaks.txt"
        patch.setenv("LSAN_OPTIONS", f"suppressions='{leaks}':print_suppressions=0", prepend=":")
        yield


@pytest.fixture(autouse=True)
def own_cache(monkeypatch):
    """Each test starts with an empty default cache directory."""
    with tempfile.TemporaryDirectory(prefix="gopfs-cache-") as folder:
        monkeypatch.setenv("XDG_CACHE_HOME", folder)
        yield


@pytest.fixture(scope="session")
def gopfs():
    """gopfs("ls", source, status=0) runs a command; see harness.program.Gopfs."""
    assert PROGRAM.exists(), f"{PROGRAM} is missing: run scripts/test, or set GOPFS"
    return Gopfs()


@pytest.fixture
def mount(gopfs, tmp_path):
    """mount(source, *args, **options) gives a harness.program.Mount that ends with the test."""
    with ExitStack() as stack:

        def start(source, *args, **options):
            mounted = Mount(source, tmp_path, *args, **options)
            stack.callback(lambda: print(mounted.log, end=""))
            stack.callback(mounted.close)
            return mounted

        yield start


@pytest.fixture
def serve():
    """serve(folder, delay_ms=0) gives a harness.server.Server that ends with the test."""
    with ExitStack() as stack:
        yield lambda folder, **options: stack.enter_context(Server(folder, **options))


@pytest.fixture
def server(serve, tmp_path):
    """A range server for tmp_path."""
    return serve(tmp_path)


@pytest.fixture(scope="session")
def corpus():
    """The folder of awkward videos that harness/make_corpus.sh describes."""
    return corpus_folder()


@pytest.fixture(scope="session")
def shared():
    """The folder of reference data beside the repository."""
    if not (SHARED / "vectors").is_dir():
        pytest.skip("the reference data in ../shared is absent")
    return SHARED


def _forbid_skip(report):
    if report.skipped and os.environ.get("CI") == "true" and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"with CI=true a skip is a failure. {report.longrepr[-1]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _forbid_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _forbid_skip((yield))
