"""inspect and verify with several sources, and their progress."""

import json
import re

from harness.lerobot import Dataset
from harness.samples import samples
from harness.terminal import shown_by


def test_inspect_joins_what_each_source_gives(gopfs):
    names = ["a.mp4", "v1.video", "b.mkv"]
    wanted = []
    for name in names:
        for line in gopfs.json_lines("inspect", name, "--json", cwd=samples()):
            wanted.append(line | {"path": f"{name}/{line['path']}".removesuffix("/.")})
    assert gopfs.json_lines("inspect", *names, "--json", cwd=samples()) == wanted
    header, *rows, totals = gopfs("inspect", *names, cwd=samples()).stdout.splitlines()
    assert header.startswith("CODEC")
    assert [row.split()[-1] for row in rows] == [line["path"] for line in wanted]
    assert totals.startswith(f"4 videos, {sum(line['frames'] for line in wanted)} frames")


def test_inspect_shows_the_episodes_of_a_dataset_beside_videos(gopfs, tmp_path):
    root = Dataset(tmp_path).root
    info = json.loads((root / "meta/info.json").read_text())
    lines = gopfs("inspect", root, samples() / "0.mp4").stdout.splitlines()
    episodes = [line for line in lines if line.startswith("episode ")]
    assert len(episodes) == info["total_episodes"]
    assert re.search(re.escape(f"{root}/episodes/000000  ") + r"\w", episodes[0])
    assert lines[-2] == f"{info['total_episodes']} episodes, {info['total_frames']} rows"


def test_a_bad_source_fails_the_command_but_not_the_others(gopfs):
    names = ["missing.mp4", "v1.video", "0.mp4"]
    done = gopfs("verify", *names, cwd=samples(), status=1)
    assert done.stdout == "3 ok, 1 failed\n"
    assert re.fullmatch(r"gopfs: \S+/missing.mp4: No such file or directory\n", done.stderr)
    assert gopfs("verify", *names[1:], cwd=samples()).stdout == "3 ok, 0 failed\n"
    lines = gopfs.json_lines("inspect", *names, "--json", cwd=samples(), status=1)
    assert [line["path"] for line in lines if "error" in line] == ["missing.mp4"]
    assert len(lines) == 4
    assert gopfs("verify", names[0], cwd=samples(), status=1).stdout == ""


def test_a_path_holds_no_secret_of_its_url(gopfs, serve):
    server = serve(samples())
    urls = [server.url(name) for name in ("0.mp4", "missing.mp4")]
    typed = [url.replace("//", "//me:hush@") + "?token=a@hush" for url in urls]
    done = gopfs("inspect", *typed, status=1)
    assert all(f"  {url}" in done.stdout for url in urls)
    assert "hush" not in done.stdout + done.stderr


def test_wrong_usage(gopfs):
    assert "empty" in gopfs("inspect", "a.mp4", "", status=2).stderr
    assert "too many" in gopfs("verify", "--list", "list", "a.mp4", status=2).stderr
    assert "too few" in gopfs("verify", status=2).stderr


def test_progress_shows_on_a_terminal_and_is_erased(gopfs):
    for words, line in [
        ("verify 0.mp4 1.mp4", "verify: 0% of 2 sources"),
        ("inspect 0.mp4 1.mp4", "inspect: 0% of 2 sources"),
        ("inspect v1.video", "inspect: 1 video"),
    ]:
        shown = shown_by(gopfs, *words.split(), streams=["stderr"], cwd=samples())
        assert line in shown
        assert shown.endswith("\r\x1b[K")
