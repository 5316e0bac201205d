"""hf:// sources, and plain URLs that redirect as the Hub's do, against an imitation of it."""

import errno
import json
import multiprocessing
import os
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from harness.hub import REPOSITORY
from harness.lerobot import FRONT, Dataset
from harness.network import all_that_is_kept, noisy_video, random_file
from harness.package import package
from harness.pictures import rgb
from harness.program import PATIENCE
from harness.tables import History, small_videos

pytest_plugins = ["harness.hub", "harness.network"]

TOKEN = "hf_madeUpToken"
ODD_NAME = "a b/100%25 #1?@é.bin"
PLACES = ("api", "resolves", "downloads", "refused")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    root = tmp_path_factory.mktemp("repository")
    random_file(root / ODD_NAME, 40000)
    random_file(root / "notes/long.txt", 40000, seed=1)
    for number in range(7):
        (root / f"notes/{number}.txt").write_text("x" * number)
    shutil.copy(noisy_video(), root / "a.mp4")
    return root


@pytest.fixture(scope="module")
def frames():
    return rgb(noisy_video(), 128, 96)


def failure_of(source, path="", **options):
    with pytest.raises(OSError) as caught:
        package.open(source, **options).read(path)
    return errno.errorcode[caught.value.errno], str(caught.value)


@pytest.mark.parametrize("token", [None, TOKEN])
def test_a_mount_shows_the_repository_and_keeps_no_secret(hub, mount, files, token):
    server = hub(files, token=token, page_size=3)
    env = {"HF_TOKEN": token, "GOPFS_BEARER_TOKEN": "other", "GOPFS_AUTH_HOSTS": "127.0.0.1"}
    tree = mount(REPOSITORY, env=env, disk_cache="16M")
    for path in files.rglob("*"):
        shown = tree / path.relative_to(files)
        if path.is_dir():
            assert sorted(os.listdir(shown)) == sorted(os.listdir(path))
        else:
            shown = shown / "video.mp4" if path.suffix == ".mp4" else shown
            assert shown.read_bytes() == path.read_bytes()
    assert not (tree / "notes/missing").exists()
    assert (tree / "notes/1.txt").stat().st_mtime == 1767225600
    assert server.counts("api", "refused", "leaked_tokens") == (1 + 1 + 1 + 3, 0, 0)
    kept = all_that_is_kept(tree) + (tree / ".gopfs/errors.jsonl").read_bytes()
    assert TOKEN.encode() not in kept
    assert b"Signature" not in kept


def test_every_form_of_a_name_finds_its_file(hub, gopfs, files):
    server = hub(files, tags=["v3.0", "refs/pr/12", "refs/convert/x", "a/b"], old_name="old/name")
    (commit,) = json.loads(gopfs.cat(REPOSITORY, ".gopfs/latest.json")).values()
    expected = (files / ODD_NAME).read_bytes()
    revisions = ["main", "v3.0", "refs/pr/12", "refs%2Fpr%2F12", "refs/convert/x", "a%2Fb", commit]
    for source in [*(f"{REPOSITORY}@{r}" for r in revisions), "HF://datasets/old/name/"]:
        assert package.open(source).read(ODD_NAME) == expected, source
    for source in (f"{REPOSITORY}/notes", f"{REPOSITORY}@refs/pr/12/notes/"):
        assert gopfs.cat(source, "3.txt") == b"xxx"
    assert gopfs.cat(f"{REPOSITORY}/a.mp4", "gops/9.mp4") == gopfs.cat(noisy_video(), "gops/9.mp4")
    assert server.counts("refused") == (0,)


@pytest.mark.parametrize("kind", ["file", "folder", "list", "url", "list of urls"])
def test_a_random_frame_is_one_request_to_the_signed_url(hub, tmp_path, files, frames, kind):
    server = hub(files)
    (tmp_path / "list").write_text(f"{REPOSITORY}/a.mp4\n{REPOSITORY}/notes/1.txt\n")
    (tmp_path / "urls").write_text(server.url("a.mp4"))
    source, video = {
        "file": (f"{REPOSITORY}/a.mp4", "."),
        "folder": (REPOSITORY, "a.mp4"),
        "list": (tmp_path / "list", "a.mp4"),
        "url": (server.url("a.mp4"), "."),
        "list of urls": (tmp_path / "urls", "a.mp4"),
    }[kind]
    tree = package.open(source, list=kind.startswith("list"))
    tree.read(f"{video}/meta.json")
    assert server.counts("resolves", "refused") == (1, 0)
    server.reset()
    for frame in (101, 30, 177, 66):
        assert np.array_equal(tree.array(f"{video}/frames/{frame}.npy"), frames[frame])
    # A list tells no version, so each lookup of a plain URL asks for it.
    assert server.counts(*PLACES) == (0, 0, 8 if kind == "list of urls" else 4, 0)


def test_any_server_that_signs_for_a_range_is_asked_without_one(hub, faulty, files, frames):
    server = hub(files)
    front = faulty(canned={"/v.mp4": {"status": 302, "headers": {"Location": server.url("a.mp4")}}})
    tree = package.open(front.url("v.mp4"))
    tree.array("frames/200.npy")
    assert server.counts("resolves", "refused") == (2, 1)
    assert ["range" in request["headers"] for request in front.requests()] == [True, False]
    server.reset()
    for frame in (101, 30, 177):
        assert np.array_equal(tree.array(f"frames/{frame}.npy"), frames[frame])
    assert server.counts(*PLACES) == (0, 0, 3, 0)


@pytest.mark.concurrent
@pytest.mark.parametrize("kind", ["hf", "url"])
def test_an_expired_url_is_resolved_once_for_all_readers(hub, mount, gopfs, files, kind):
    server = hub(files)
    tree = mount(f"{REPOSITORY}/a.mp4" if kind == "hf" else server.url("a.mp4"))
    names = [f"gops/{gop}.mp4" for gop in range(5, 55, 6)]
    server.set(delay=0.05)
    server.expire()
    server.reset()
    with ThreadPoolExecutor(len(names)) as pool:
        got = list(pool.map(lambda name: (tree / name).read_bytes(), names))
    local = package.open(noisy_video())
    assert got == [local.read(name) for name in names]
    assert server.counts("resolves") == (1,)
    assert not tree.log


@pytest.mark.parametrize("is_list", [False, True])
def test_a_tree_stays_at_its_commit_in_a_fork_and_in_a_pickle(hub, tmp_path, is_list):
    old, new = (random_file(tmp_path / f"{n}/x.bin", 100 + n, seed=n) for n in (1, 2))
    server = hub(tmp_path / "1")
    (tmp_path / "list").write_text(f"{REPOSITORY}/x.bin")
    source = tmp_path / "list" if is_list else REPOSITORY
    tree = package.open(source, list=is_list)
    server.set(root=tmp_path / "2")

    def check():
        assert tree.read("x.bin") == old

    child = multiprocessing.get_context("fork").Process(target=check, daemon=True)
    child.start()
    child.join(PATIENCE)
    assert child.exitcode == 0
    copy = pickle.loads(pickle.dumps(tree))
    assert pickle.loads(pickle.dumps(copy)).read("x.bin") == old
    check()
    assert package.open(source, list=is_list).read("x.bin") == new


def test_the_token_is_found_as_huggingface_hub_finds_it(hub, files, tmp_path, monkeypatch):
    server = hub(files, token="home")
    monkeypatch.delenv("XDG_CACHE_HOME")
    # Each goes before all above it.
    for variable, value, file, token in [
        ("HOME", tmp_path, ".cache/huggingface/token", "home"),
        ("XDG_CACHE_HOME", tmp_path / "xdg", "xdg/huggingface/token", "xdg"),
        ("HF_HOME", "~/hf", "hf/token", "hf"),
        ("HF_TOKEN_PATH", tmp_path / "path", "path", "path"),
        ("HUGGING_FACE_HUB_TOKEN", "older", None, "older"),
        ("HF_TOKEN", " newer\r\n", None, "newer"),
    ]:
        monkeypatch.setenv(variable, str(value))
        if file:
            (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / file).write_bytes(f"\ufeff{token}\r\n".encode())
        server.set(token=token)
        tree = package.open(REPOSITORY)
        assert tree.read("notes/2.txt") == b"xx", variable
        if file:
            (tmp_path / file).write_text("after-a-login")
            server.set(token="after-a-login")
            assert tree.read("notes/3.txt") == b"xxx", variable
    monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
    assert "needs HF_TOKEN" in failure_of(REPOSITORY)[1]


def test_a_link_to_another_host_gets_no_token(hub, files, monkeypatch):
    server = hub(files, token=TOKEN, page_size=2, pages_elsewhere=True)
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    assert len(package.open(REPOSITORY).listdir("notes")) == 2
    assert server.counts("leaked_tokens") == (0,)
    assert server.counts("downloads") >= (1,)


def test_a_mirror_that_redirects_is_asked_once_and_passes_no_token_on(
    hub, faulty, files, frames, monkeypatch
):
    server = hub(files)
    (commit,) = json.loads(package.open(REPOSITORY).read(".gopfs/latest.json")).values()
    file = f"/datasets/demo/robot/resolve/{commit}/a.mp4"
    routes = ["/api/datasets/demo/robot/revision/main", file]
    moved = {f"/at{r}": {"status": 308, "headers": {"Location": server.base + r}} for r in routes}
    mirror = faulty(canned=moved)
    monkeypatch.setenv("HF_ENDPOINT", mirror.url("at"))
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    server.reset()
    tree = package.open(f"{REPOSITORY}/a.mp4")
    for frame in (101, 30):
        assert np.array_equal(tree.array(f"frames/{frame}.npy"), frames[frame])
    assert server.counts("resolves", "refused") == (1, 0)
    assert [r["headers"]["authorization"] for r in mirror.requests()] == [f"Bearer {TOKEN}"] * 2
    # The Hub would take the token, if that came.
    server.set(token=TOKEN)
    assert failure_of(REPOSITORY)[0] == "EACCES"


def test_each_refusal_names_its_cause(hub, gopfs, files, tmp_path, monkeypatch):
    server = hub(files)

    def check(source, code, cause, path=""):
        got, message = failure_of(source, path)
        assert (got, cause in message, TOKEN in message) == (code, True, False), message

    check(f"{REPOSITORY}@nope", "ENOENT", "no such branch, tag or commit")
    check(f"{REPOSITORY}/nope.mp4", "ENOENT", "nope.mp4: the repository has no such file")
    check("hf://datasets/demo/other", "EACCES", "or it is private and needs HF_TOKEN")
    check("hf://demo/robot", "EINVAL", "only datasets")
    check("hf://datasets/robot", "EINVAL", "the form is hf://datasets/OWNER/NAME")
    check(f"{REPOSITORY}@/a.mp4", "EINVAL", "no valid revision")
    check(f"{REPOSITORY}/../../x", "EINVAL", "'..'")
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    check("hf://datasets/demo/other", "ENOENT", "the token has no access")
    server.set(gated=True)
    check(REPOSITORY, "EACCES", "accept its terms on the Hub (HTTP 403); the Hub says", ODD_NAME)
    server.set(token="another")
    check(REPOSITORY, "EACCES", "the Hub refuses the token")
    monkeypatch.setenv("HF_TOKEN", f"{TOKEN}\nX-More: 1")
    check(REPOSITORY, "EACCES", "not one line")
    refused = gopfs("pack", "-o", f"{REPOSITORY}/a.video", noisy_video(), status=1)
    assert "cannot write to the Hub" in refused.stderr
    (tmp_path / "list").write_text(f"{REPOSITORY}\n")
    assert "line 1: it names a repository" in failure_of(tmp_path / "list", list=True)[1]


@pytest.mark.parametrize(
    ("body", "cause"), [("<html>", "names no commit"), ('{"sha": "../x"}', "names no commit")]
)
def test_an_endpoint_that_is_no_hub_is_told(faulty, monkeypatch, body, cause):
    route = "/api/datasets/demo/robot/revision/main"
    server = faulty(canned={route: {"status": 200, "body": body}})
    monkeypatch.setenv("HF_ENDPOINT", server.url(""))
    assert cause in failure_of(REPOSITORY)[1]


def test_a_rate_limit_is_waited_for_or_told_without_asking_again(hub, files, frames):
    server = hub(files)
    tree = package.open(REPOSITORY, timeout=20)
    tree.read("a.mp4/meta.json")
    server.set(quota=0)
    for _ in range(3):
        with pytest.raises(TimeoutError, match=r"rate limit of \S+ renews in \d+ s"):
            tree.read(ODD_NAME)
    assert server.counts("throttled") == (1,)
    # Neither listings nor signed URLs count towards it.
    assert "1.txt" in tree.listdir("notes")
    assert np.array_equal(tree.array("a.mp4/frames/99.npy"), frames[99])

    server.set(quota=1, window=1)
    server.reset()
    tree = package.open(REPOSITORY, cache_dir="")
    tree.read("a.mp4/meta.json")
    assert tree.read(ODD_NAME) == (files / ODD_NAME).read_bytes()
    assert server.counts("resolves", "throttled") == (2, 0)


@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
def test_a_dataset_reads_by_its_name_and_by_its_url(hub, tmp_path, version):
    dataset = Dataset(tmp_path, version)
    server = hub(dataset.root)
    rows = dataset.rows_of(len(dataset.episodes) - 1)
    for source in (REPOSITORY, server.url("")):
        tree = package.open(source, cache_dir="")
        episode = f"episodes/{len(dataset.episodes) - 1}"
        dataset.assert_frames(tree.array(f"{episode}/{FRONT}/clips/0-.npy"), FRONT, rows)
        dataset.assert_rows(tree.read(f"{episode}/data.jsonl"), rows)
        server.reset()
        dataset.assert_frames(tree.array(f"rows/{FRONT}/{rows[1]},.npy"), FRONT, [rows[1]])
        dataset.assert_rows(tree.read(f"rows/{rows[1]}.json").replace(b"\n", b""), [rows[1]])
        assert server.counts("api", "resolves", "refused") == (0, 0, 0)


def test_a_table_reads_as_on_disk(hub, tmp_path):
    (tmp_path / "videos").mkdir()
    history = History(tmp_path / "warehouse", small_videos(tmp_path / "videos", 1))
    history.append(3)
    hub(history.path)
    on_hub, on_disk = package.open(REPOSITORY), package.open(history.path)
    path = "latest/camera/rows/1.npy"
    assert on_hub.read(path) == on_disk.read(path)
