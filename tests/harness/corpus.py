"""Files that are slow to make, so are made once for all workers and runs. Don't change them."""

import fcntl
import hashlib
import re
import shutil
import subprocess
from pathlib import Path

from harness import ROOT

STORE = ROOT / ".deps" / "test-data"
SCRIPT = Path(__file__).with_name("make_corpus.sh")

# The videos that the script makes, known before it has run so that tests can be parametrized.
NAMES = sorted(
    set(re.findall(r"^[^#]*\s(\w+\.\w+)(?: 2>/dev/null)? +# ", SCRIPT.read_text(), re.MULTILINE))
)
# B-frames without composition offsets: gopfs has to make their times.
MISORDERED = ["h264_no_ctts.mp4", "mpeg4.avi", "mpeg4_xvid.mp4"]
# Not plain MP4 or QuickTime, so packed only with --remux.
OTHER_CONTAINERS = ["fragmented.mp4", "h264.mkv", "h264.ts", "mpeg4.avi", "vp9.webm"]


def made_once(name, recipe, make):
    """Return a folder that `make(folder)` has filled. A new `recipe` text makes it anew."""
    folder = STORE / f"{name}-{hashlib.sha256(recipe.encode()).hexdigest()[:12]}"
    STORE.mkdir(parents=True, exist_ok=True)
    with (STORE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            for stale in STORE.glob(f"{name}-{'?' * 12}"):
                shutil.rmtree(stale)
            partial = STORE / f"{name}.partial"
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            make(partial)
            partial.rename(folder)
    return folder


def corpus_folder():
    folder = made_once(
        "corpus", SCRIPT.read_text(), lambda out: subprocess.run([SCRIPT, out], check=True)
    )
    assert sorted(path.name for path in folder.iterdir()) == NAMES
    return folder
