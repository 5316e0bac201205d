#!/usr/bin/env python3
"""Copies into an unpacked wheel the libraries that libgopfs.so needs, and their licences.

Usage: scripts/carry_libraries.py CONDA_PREFIX WHEEL_DIRECTORY

Only glibc is left to the system. auditwheel would leave it libstdc++, GLib and X11 too, which small
images lack. Each copy gets a name of its own, so that it and a process's other libraries never
stand in for each other.
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

GLIBC = re.compile(r"(libc|libm|libmvec|libdl|librt|libpthread|libresolv|libutil|ld-linux.*)\.so")
NEWEST_GLIBC = (2, 28)
# Without a choice or an exception, the GPL would put conditions on those who use the wheel.
GPL_ALONE = re.compile(r"A?GPL\S*")
TEXTS_ELSEWHERE = {"libfreetype6": "freetype"}


def run(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def needs_of(prefix: Path, library: Path) -> list[str]:
    names = run(prefix / "bin/patchelf", "--print-needed", library).split()
    return [name for name in names if not GLIBC.match(name)]


def check_glibc(library: Path) -> None:
    for major, minor in re.findall(r"\bGLIBC_(\d+)\.(\d+)", run("objdump", "-p", library)):
        if (int(major), int(minor)) > NEWEST_GLIBC:
            sys.exit(f"{library.name} needs glibc {major}.{minor}")


def carry(prefix: Path, library: Path, folder: Path, carried: set[str]) -> None:
    """Makes `library` use copies in `folder`, and adds their names to `carried`."""
    check_glibc(library)
    patchelf = prefix / "bin/patchelf"
    for name in needs_of(prefix, library):
        copy = folder / name.replace(".so", "-gopfs.so", 1)
        run(patchelf, "--replace-needed", name, copy.name, library)
        if name in carried:
            continue
        carried.add(name)
        shutil.copyfile(prefix / "lib" / name, copy)
        run("strip", "--strip-debug", copy)
        run(patchelf, "--set-soname", copy.name, copy)
        carry(prefix, copy, folder, carried)
    # An RPATH, unlike a RUNPATH, comes before LD_LIBRARY_PATH.
    path = "$ORIGIN" if library.parent == folder else f"$ORIGIN/{folder.name}"
    run(patchelf, "--force-rpath", "--set-rpath", path, library)


def licence_texts(prefix: Path, package: dict[str, Any]) -> list[Path]:
    info = Path(package["extracted_package_dir"]) / "info"
    texts = [path for path in info.glob("licenses/**/*") if path.is_file()]
    texts += [prefix / file for file in package["files"] if file.startswith("share/licenses/")]
    if not texts:
        sys.exit(f"{package['name']} has no licence text")
    if "GCC-exception" in package["license"]:
        texts.append(Path("/usr/share/common-licenses/GPL-3"))
    return texts


def add_licences(prefix: Path, carried: set[str], folder: Path) -> None:
    files = {str((prefix / "lib" / name).resolve().relative_to(prefix)) for name in carried}
    records = [json.loads(path.read_text()) for path in sorted(prefix.glob("conda-meta/*.json"))]
    packages = {record["name"]: record for record in records}
    lines = [
        "gopfs/libraries has libraries of these conda-forge packages, renamed and stripped.",
        "They are linked dynamically, and can be replaced. Each package's recipe, in conda-forge,",
        "names its source.",
        "",
    ]
    for name, package in packages.items():
        if files.isdisjoint(package["files"]):
            continue
        if GPL_ALONE.fullmatch(package["license"]):
            sys.exit(f"{name} is under {package['license']}")
        (folder / name).mkdir(parents=True)
        for text in licence_texts(prefix, packages[TEXTS_ELSEWHERE.get(name, name)]):
            shutil.copyfile(text, folder / name / "-".join(text.parts[-2:]))
        lines.append(f"{name} {package['version']} {package['build']}: {package['license']}")
    (folder / "README.txt").write_text("\n".join(lines) + "\n")


def main() -> None:
    prefix, wheel = (Path(argument).resolve() for argument in sys.argv[1:])
    folder = wheel / "gopfs/libraries"
    folder.mkdir()
    carried: set[str] = set()
    carry(prefix, wheel / "gopfs/libgopfs.so", folder, carried)
    [metadata] = wheel.glob("*.dist-info")
    add_licences(prefix, carried, metadata / "licenses")


if __name__ == "__main__":
    main()
