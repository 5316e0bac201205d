"""gopfs compact in steps: other writers, kills, and changed plans and results."""

import itertools
import json
import shutil
import signal
import subprocess

import pytest

from harness.compaction import Steps, build_pause, files_of, held_before_its_snapshot, pausing
from harness.program import environment
from harness.tables import (
    History,
    live_files,
    open_table,
    read_columns,
    read_snapshot,
    small_videos,
    snapshot_ids,
)

COLUMNS = ("camera", "mask")
LAST = 7


@pytest.fixture(scope="module")
def pause(tmp_path_factory):
    return build_pause(tmp_path_factory.mktemp("pause"))


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Two appends of 10 rows. The tasks are camera from row 0, and mask from rows 0 and 10."""
    folder = tmp_path_factory.mktemp("original")
    history = History(folder, small_videos(folder), columns=COLUMNS, sites=("lab",))
    for video in history.videos[:2]:
        history.table.add_videos([(video, history.new_rows(10, "lab"), 0)])
    history.replace_video("id >= 2 and id < 6")
    history.replace_video("id = 4")
    for row in (1, 7, 15):
        history.table.update(f"id = {row}", {"mask": b"row %d" % row})
    history.values = history.read()
    return history


@pytest.fixture
def path(original, tmp_path):
    return shutil.copytree(original.path, tmp_path / "default.db/episodes")


@pytest.fixture
def steps(gopfs, path, tmp_path):
    return Steps(gopfs, path, tmp_path)


def read(path, snapshot=None):
    return read_columns(open_table(path), COLUMNS, snapshot)


def outputs(path):
    return {file.name for file in path.rglob("data-gopfs-*")}


def assert_no_litter(path):
    assert outputs(path) <= set(live_files(path))
    lists = {
        read_snapshot(path, number)[key]
        for number in snapshot_ids(path)
        for key in ("baseManifestList", "deltaManifestList")
    }
    assert {file.name for file in path.glob("manifest/manifest-list-*")} == lists


@pytest.mark.parametrize("chosen", [(0,), (1,), (2,), (2, 0), (1, 2), (0, 1, 2)])
def test_any_subset_of_tasks_commits_and_the_rest_later(original, path, steps, chosen):
    results = steps.run_all()
    assert len(results) == 3
    steps.commit([results[n] for n in chosen])
    assert read(path) == original.values
    assert len(steps.plan()["tasks"]) == 3 - len(chosen)
    steps.commit(results)
    assert read(path) == original.values and steps.plan()["tasks"] == []


def test_results_come_in_several_files(gopfs, original, path, steps, tmp_path):
    _, *rest = steps.run_all()
    piped = gopfs("compact", path, "--run", "-", "--task", 0, input=json.dumps(steps.plan()))
    first = json.loads(piped.stdout)
    (tmp_path / "1").write_text("\ufeff" + json.dumps(first, indent=2).replace("\n", "\r\n"))
    (tmp_path / "2").write_text("\n".join(map(json.dumps, rest)))
    (tmp_path / "3").write_text("")
    gopfs("compact", path, "--commit", *(tmp_path / name for name in "123"))
    assert len(outputs(path) & set(live_files(path))) == 3 and read(path) == original.values


def test_a_repeated_commit_changes_nothing(gopfs, original, path, steps):
    results, twins = steps.run_all(), steps.run_all()
    steps.commit([*results, *results, twins[0]])
    steps.commit(twins)
    assert_no_litter(path)
    open_table(path).update("id = 3", {"mask": b"later"})
    gopfs("compact", path)
    files = files_of(path)
    assert "3 results were already committed" in steps.commit(results).stdout
    assert files_of(path) == files and read(path, LAST + 1) == original.values


def test_an_output_stays_when_expired_snapshots_cannot_tell(gopfs, original, path, steps):
    results = steps.run_all()
    steps.commit(results)
    open_table(path).raw_table.create_tag("keeps")
    open_table(path).update("id = 3", {"mask": b"later"})
    gopfs("compact", path)
    open_table(path).update("id = 3", {"score": 1})
    for number in snapshot_ids(path)[:-1]:
        (path / f"snapshot/snapshot-{number}").unlink()
    files = files_of(path)
    steps.commit(results, status=1)
    assert files_of(path) == files


def test_an_output_stays_when_a_branch_may_have_it(path, steps):
    results = steps.run_all()
    steps.commit(results)
    (path / "branch/branch-b/snapshot").mkdir(parents=True)
    (path / f"snapshot/snapshot-{LAST + 1}").rename(path / "branch/branch-b/snapshot/snapshot-8")
    (path / "snapshot/LATEST").write_text(str(LAST))
    open_table(path).update("id = 3", {"mask": b"after the rollback"})
    assert "stays behind" in steps.commit(results, status=1).stderr
    assert len(outputs(path)) == 3


def test_an_update_between_plan_and_commit_is_kept(gopfs, path, steps):
    plan, results = steps.plan(), steps.run_all()
    open_table(path).update("id = 3", {"mask": b"between"})
    open_table(path).delete("id = 12")
    wanted = read(path)
    assert wanted["mask"][3] == b"between" and 12 not in wanted["mask"]
    assert "updated after the plan" in steps.run(plan, 1, status=1)
    assert "updated after the plan" in steps.commit(results, status=1).stderr
    assert read(path) == wanted and len(outputs(path)) == 2
    assert_no_litter(path)
    gopfs("compact", path)
    assert read(path) == wanted and steps.plan()["tasks"] == []


@pytest.mark.parametrize(("change", "status"), [({"score": 5}, 0), ({"mask": b"raced"}, 1)])
def test_a_lost_race_is_run_again(path, pause, change, status):
    with held_before_its_snapshot(pause, "compact", path) as process:
        open_table(path).update("id = 3", change)
        wanted = read(path)
    assert process.returncode == status
    kinds = [read_snapshot(path, number)["commitKind"] for number in snapshot_ids(path)[LAST:]]
    assert kinds == ["APPEND", "COMPACT"] and read(path) == wanted
    assert_no_litter(path)


def test_two_compactions_at_once_publish_one(gopfs, original, path, pause):
    with held_before_its_snapshot(pause, "compact", path) as process:
        gopfs("compact", path)
    assert process.returncode == 0 and snapshot_ids(path)[-1] == LAST + 1
    assert read(path) == original.values
    assert_no_litter(path)


def test_a_link_that_fails_but_was_made_counts_as_a_commit(gopfs, original, path, pause):
    gopfs("compact", path, env=pausing(pause, 2, 0, "/snapshot-"))
    assert snapshot_ids(path)[-1] == LAST + 1 and read(path) == original.values


def test_after_a_kill_at_any_step_running_again_finishes(gopfs, original, tmp_path, pause):
    for step in itertools.count(1):
        path = shutil.copytree(original.path, tmp_path / f"{step}/default.db/episodes")
        env = environment(pausing(pause, step, signal.SIGKILL))
        status = subprocess.run([gopfs.path, "compact", path], env=env).returncode
        assert status in (0, -signal.SIGKILL) and read(path) == original.values
        gopfs("compact", path)
        assert snapshot_ids(path)[-1] == LAST + 1 and read(path) == original.values
        if status == 0:
            break
    assert step > 16


@pytest.mark.parametrize("where", ["data-gopfs", "manifest-list"])
def test_an_interrupt_takes_everything_back(gopfs, path, pause, where):
    files, env = files_of(path), environment(pausing(pause, 2, signal.SIGTERM, where))
    assert subprocess.run([gopfs.path, "compact", path], env=env).returncode == -signal.SIGTERM
    assert files_of(path) == files


def test_a_changed_result_publishes_and_removes_nothing(path, steps):
    sound, mask, other = steps.run_all()
    files = files_of(path)
    for change in (
        {"version": 2},
        {"snapshot": LAST - 1},
        {"field_id": sound["field_id"]},
        {"first_row_id": 1},
        {"rows": 9},
        {"inputs": mask["inputs"][1:]},
        {"inputs": other["inputs"]},
        {"output": other["output"], "output_bytes": other["output_bytes"]},
        {"output": mask["inputs"][0]},
        {"output": "../bucket-0/" + mask["output"]},
        {"output": None},
        {"output_bytes": mask["output_bytes"] + 1},
    ):
        steps.commit([sound, mask | change], status=1)
        assert files_of(path) == files, change


def test_an_output_with_other_content_is_not_published(path, steps):
    for result in steps.run_all()[:2]:
        output = next(path.rglob(result["output"]))
        inputs = [next(path.rglob(name)).read_bytes() for name in result["inputs"]]
        for content in (output.read_bytes()[:-1], *inputs):
            output.write_bytes(content)
            said = steps.commit([result | {"output_bytes": len(content)}], status=1).stderr
            assert output.name in said
        output.unlink()
        assert output.name in steps.commit([result], status=1).stderr
    assert snapshot_ids(path)[-1] == LAST


def test_a_changed_plan_is_not_run(path, steps):
    plan, files = steps.plan(), files_of(path)
    camera, mask, other = plan["tasks"]
    by_age = sorted(mask["inputs"], key=lambda n: live_files(path)[n]["_MAX_SEQUENCE_NUMBER"])
    for change, cause in (
        ({"inputs": by_age[:2]}, "leaves out"),
        ({"inputs": by_age[:2] + by_age[:1]}, "twice"),
        ({"inputs": by_age[1:] + other["inputs"], "rows": 20}, "gap"),
        ({"inputs": by_age + other["inputs"], "rows": 20}, "no one normal file"),
        ({"inputs": by_age + camera["inputs"]}, "not a file of mask"),
        ({"inputs": [*by_age, "../x"]}, "is not in snapshot"),
        ({"inputs": []}, "two inputs"),
        ({"rows": 11}, "its rows"),
        ({"field_id": 0}, "column"),
        ({"snapshot": LAST + 1}, "snapshot"),
    ):
        assert cause in steps.run(plan | {"tasks": [mask | change]}, 0, status=1)
    assert "version 2" in steps.run(plan | {"version": 2}, 0, status=1)
    assert "no task 3" in steps.run(plan, 3, status=1)
    assert files_of(path) == files
