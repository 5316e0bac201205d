"""The lint for the code's shape must notice each kind of fault."""

import json
import subprocess
import sys

import pytest

from harness import ROOT

CALLS = "int {1}(void); int {0}(void) {{ return {1}(); }}"
LEAF = "int {0}(void) {{ return 0; }}"


@pytest.mark.parametrize(
    ("files", "fault"),
    [
        ({"core/io/a.c": CALLS.format("a", "b"), "core/base/b.c": LEAF.format("b")}, None),
        ({"core/base/a.c": CALLS.format("a", "b"), "core/io/b.c": LEAF.format("b")}, "above"),
        ({"core/base/a.c": '#include "core/io/b.h"', "core/io/b.h": ""}, "above"),
        ({f"core/io/{a}.c": CALLS.format(a, b) for a, b in ("ab", "bc", "ca")}, "circle"),
        (
            {
                "core/io/a.c": '#include "core/io/b.h"',
                "core/io/a.h": "",
                "core/io/b.h": '#include "core/io/a.h"',
            },
            "circle",
        ),
        ({"fs/cli/a.c": '#include "fs/tree/b.h"', "fs/tree/b.h": ""}, "gopfs.h"),
        ({"fs/fuse/a.c": CALLS.format("a", "b"), "fs/lib/b.c": LEAF.format("b")}, "gopfs.h"),
        ({"fs/cli/a.c": CALLS.format("a", "gopfs_b"), "fs/lib/b.c": LEAF.format("gopfs_b")}, None),
    ],
)
def test_a_fault_is_named(tmp_path, files, fault):
    build = tmp_path / "build"
    build.mkdir()
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    commands = [
        {"directory": str(build), "file": f"../{name}", "output": f"{number}.o"}
        for number, name in enumerate(files)
        if name.endswith(".c")
    ]
    for each in commands:
        subprocess.run(
            ["cc", "-I..", "-c", each["file"], "-o", each["output"]], cwd=build, check=True
        )
    (build / "compile_commands.json").write_text(json.dumps(commands))

    command = [sys.executable, ROOT / "scripts/check_layers.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == bool(fault)
    assert fault in done.stderr if fault else done.stderr == ""
