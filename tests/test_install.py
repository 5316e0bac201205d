"""What `meson install` gives, and that the manual agrees with the program."""

import io
import os
import re
import subprocess

import numpy as np
import pytest

from harness import ROOT
from harness.media import encode, ffmpeg, framemd5, gop_files
from harness.program import PLAIN, environment, is_mounted, unmount

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
SOURCES = "".join(path.read_text() for path in ROOT.glob("fs/cli/*.c"))
COMMANDS = re.findall(r"^const struct command (\w+)_command = ", SOURCES, re.MULTILINE)


@pytest.fixture(scope="module")
def prefix(gopfs, tmp_path_factory):
    """The plain build, installed."""
    root = tmp_path_factory.mktemp("root")
    # meson keeps its list of installed files in the build, where `ninja uninstall` reads it.
    log = PLAIN.with_name("meson-logs") / "install-log.txt"
    before = log.read_bytes() if log.exists() else b""
    install = ["meson", "install", "-C", PLAIN.parent, "--no-rebuild", "--destdir", root]
    subprocess.run(install, check=True)
    log.write_bytes(before)
    [program] = root.glob("**/bin/gopfs")
    return program.parents[1]


@pytest.fixture(scope="module")
def libdir(prefix):
    [library] = prefix.glob("**/libgopfs.so")
    return library.parent


def test_the_library_exports_what_its_header_declares_and_no_more(prefix, libdir):
    declared = re.findall(r"^(?!typedef)\w.*\b(gopfs_\w+)\(", header_of(prefix), re.MULTILINE)
    command = ["nm", "--dynamic", "--defined-only", "--format=just-symbols", libdir / "libgopfs.so"]
    exported = subprocess.check_output(command, text=True).split()
    assert "gopfs_read" in declared
    assert {name.partition("@")[0] for name in exported} == {*declared, "GOPFS_0"}
    dynamic = subprocess.check_output(["objdump", "-p", libdir / "libgopfs.so"], text=True)
    assert re.search(r"SONAME +libgopfs.so.0\n", dynamic)
    assert "fuse" not in subprocess.check_output(["ldd", libdir / "libgopfs.so"], text=True)


def header_of(prefix):
    return (prefix / "include/gopfs.h").read_text()


def test_the_manuals_example_builds_and_reads_a_frame(prefix, libdir, tmp_path):
    [code] = re.findall(r"```c\n(.*?)```", (ROOT / "docs/library.md").read_text(), re.DOTALL)
    (tmp_path / "example.c").write_text(code)
    ask = ["pkg-config", f"--define-variable=prefix={prefix}", "--cflags", "--libs", "gopfs"]
    flags = subprocess.check_output(ask, env=environment({"PKG_CONFIG_PATH": libdir / "pkgconfig"}))
    strict = ["-std=c11", "-Wall", "-Wextra", "-pedantic", "-Werror", f"-Wl,-rpath,{libdir}"]
    build = ["cc", *strict, "example.c", "-o", "example", *flags.split()]
    subprocess.run(build, cwd=tmp_path, check=True)

    video = encode(tmp_path / "a.mp4")
    array = subprocess.check_output([tmp_path / "example", video, "frames/7.npy"])
    pixels = ffmpeg("-i", video, "-vf select=eq(n\\,7) -frames:v 1 -pix_fmt rgb24 -f rawvideo -")
    assert np.load(io.BytesIO(array)).tobytes() == pixels
    failed = subprocess.run([tmp_path / "example", video, "frames/900.npy"], capture_output=True)
    assert (failed.returncode, failed.stdout) == (1, b"")
    assert b"out of range" in failed.stderr


def flags_of(gopfs, command):
    options = gopfs(command, "--help").stdout.partition("Options:")[2]
    return set(re.findall(r"--[\w-]+", options))


def complete(prefix, *words):
    script = """source "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _gopfs "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
    file = prefix / "share/bash-completion/completions/gopfs"
    command = ["bash", "-c", script, file, prefix / "bin/gopfs", *words]
    return set(subprocess.check_output(command, text=True).split())


def test_completion_offers_every_command_and_flag(gopfs, prefix):
    assert complete(prefix, "") == {*COMMANDS, "--help", "--version"}
    assert complete(prefix, "m") == {"mount", "merge"}
    for command in COMMANDS:
        assert complete(prefix, command, "--") == flags_of(gopfs, command)
    assert complete(prefix, "pack", "--index", "") == {"v2", "v1", "none"}
    assert complete(prefix, "pack", "--index", "=", "v") == {"v2", "v1"}
    assert complete(prefix, "pack", "--force", "") == set()  # so bash offers files


def test_the_man_page_has_every_command_and_flag(gopfs, prefix):
    page = (prefix / "share/man/man1/gopfs.1").read_text().replace("\\-", "-")
    sections = dict(re.findall(r"^\.S[SH] (.*)\n((?:(?!\.S[SH] ).*\n)*)", page, re.MULTILINE))
    assert "mount" in COMMANDS
    for command in COMMANDS:
        text = sections[command] + sections["COMMON OPTIONS"]
        found = re.findall(r"^\\fB(?:-., )?(--[\w-]+)", text, re.MULTILINE)
        assert sorted(found) == sorted(flags_of(gopfs, command))
    assert (prefix / "share/man/man8/mount.gopfs.8").exists()


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_the_mount_helper_mounts(prefix, tmp_path):
    video, point, helper = encode(tmp_path / "a b.mp4"), tmp_path / "mount point", tmp_path / "sh"
    point.mkdir()
    # It names the program where the build would put it without --destdir.
    text = (prefix / "sbin/mount.gopfs").read_text()
    helper.write_text(re.sub(r'PATH="/[^:]*', f'PATH="{prefix}/bin', text))

    def run(*flags):
        return subprocess.run(["sh", helper, video, point, *flags]).returncode

    try:
        assert (run("-f"), run("-x"), is_mounted(point)) == (0, 1, False)
        assert run("-o", "memory=lots") != 0
        assert run("-n", "-o", "rw,_netdev,nofail,cache_dir=") == 0
        assert framemd5(*gop_files(point)) == framemd5(video)
    finally:
        unmount(point)


def test_the_manual_names_every_flag(gopfs):
    manual = "".join(page.read_text() for page in PAGES).replace("_", "-")
    flags = {flag for command in COMMANDS for flag in flags_of(gopfs, command)}
    by_letter = {"--foreground", "--long", "--options", "--output"}
    missing = [f for f in flags - by_letter if f not in manual and f"`{f[2:]}" not in manual]
    assert missing == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_paths_in_the_manual_lead_somewhere(page):
    text = page.read_text()
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
    for path in re.findall(r"`((?:core|fs|scripts|tests)/[\w./-]*)[` ]", text):
        assert (ROOT / path).exists()
