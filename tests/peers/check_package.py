"""The Python package as users install it, and beside PyTorch. scripts/check-python runs this."""

import itertools
import os
import re
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from harness import ROOT
from harness.corpus import MISORDERED, NAMES
from harness.media import encode
from harness.network import noisy_video
from harness.package import FOLDER
from harness.peers import TORCH_PYTHON, run_python, run_with_torch
from harness.pictures import distance, rgb

pytest_plugins = ["harness.network"]
pytestmark = pytest.mark.timeout(900)

WHEEL = os.environ["GOPFS_WHEEL"]
# The tests run without the user's settings, which pip needs.
USERS_ENVIRONMENT = dict(os.environ)


def pip(python, *words):
    subprocess.run([python, "-m", "pip", "-q", *words], env=USERS_ENVIRONMENT, cwd="/", check=True)


def install(folder, what):
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    pip(folder / "venv/bin/python", "install", "--disable-pip-version-check", what)
    return folder / "venv/bin/python"


READ = """
import sys, gopfs, numpy
options = dict(word.split("=") for word in sys.argv[2:])
numpy.save("frame.npy", gopfs.open(sys.argv[1], **options).array("frames/99.npy"))
print(open("/proc/self/maps").read())
"""


@pytest.mark.parametrize("what", [f"{ROOT}", f"git+file://{ROOT}"], ids=["folder", "git"])
def test_pip_installs_it_without_libfuse(tmp_path, what):
    mapped = run_python(install(tmp_path, what), READ, tmp_path, noisy_video())
    assert np.array_equal(np.load(tmp_path / "frame.npy"), rgb(noisy_video(), 128, 96)[99])
    assert "venv/lib" in re.search(r".*libgopfs.so", mapped)[0]
    assert "libfuse" not in mapped


def test_the_wheel_needs_none_of_the_systems_libraries(faulty, tmp_path):
    pem = tmp_path / "server.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "-"]
    pem.write_bytes(subprocess.check_output([*make.split(), *names]))
    python, url = install(tmp_path, WHEEL), faulty(pem).url("a.mp4")
    mapped = run_python(python, READ, tmp_path, url, f"ca_file={pem}")
    # Its libswscale is newer than the judge's, and rounds differently.
    got = np.load(tmp_path / "frame.npy")
    distances = [distance(got, frame) for frame in rgb(noisy_video(), 128, 96)]
    assert (np.argmin(distances), min(distances) < 1) == (99, True)
    media = re.findall(r"\S*/lib(?:av|sw|curl|dav1d|X11|glib)\S*", mapped)
    assert media
    assert [path for path in media if "/gopfs/libraries/" not in path] == []

    untrusting = f"import gopfs\ntry: gopfs.open({url!r})\nexcept OSError as error: print(error)"
    assert "self-signed" in run_python(python, untrusting, tmp_path)
    encoding = (
        "import gopfs, numpy as n\nprint(gopfs.pack(n.zeros((9, 64, 64, 3), 'u1'), 'a', fps=5))"
    )
    assert "'rows': 9" in run_python(python, encoding, tmp_path)


SHUFFLE = """
import random, sys, gopfs, numpy
for path in sys.argv[1:]:
    in_order, tree = gopfs.open(path).array("clips/0-.npy"), gopfs.open(path)
    numbers = [*range(len(in_order))] * 8
    random.Random(0).shuffle(numbers)
    print(all(numpy.array_equal(tree.array(f"frames/{n}.npy"), in_order[n]) for n in numbers))
"""


def test_the_wheels_decoders_give_the_same_frames_in_any_order(corpus, tmp_path):
    videos = [corpus / name for name in NAMES if name not in MISORDERED]
    answers = run_python(install(tmp_path, WHEEL), SHUFFLE, tmp_path, *videos)
    assert answers.split() == ["True"] * len(videos)


def test_the_wheel_has_ffmpegs_licence_and_no_gpl_codec():
    with zipfile.ZipFile(WHEEL) as wheel:
        names = "\n".join(wheel.namelist())
    assert re.search(r"licenses/ffmpeg/.*LGPL", names)
    assert not re.search(r"libx26[45]", names)


BESIDE = """
import importlib, sys
for name in sys.argv[2:]:
    importlib.import_module(name)
import av, cv2, gopfs, numpy
from torchcodec.decoders import VideoDecoder

tree = gopfs.open(sys.argv[1])
frames = [
    tree.array("frames/0.npy"),
    VideoDecoder(tree.open("gops/0.mp4"), dimension_order="NHWC")[0].numpy(),
    next(av.open(tree.open("gops/0.mp4")).decode(video=0)).to_ndarray(format="rgb24"),
    cv2.VideoCapture(sys.argv[1]).read()[1][..., ::-1],
]
numpy.save("frames.npy", frames)
"""


@pytest.mark.parametrize("build", ["system", "wheel"])
def test_it_imports_beside_the_other_readers_in_any_order(tmp_path, build):
    folder, video = FOLDER, encode(tmp_path / "a.mp4")
    if build == "wheel":
        folder = tmp_path / "site"
        pip(TORCH_PYTHON, "install", "--no-deps", "--target", folder, WHEEL)
    others = ["av", "torchcodec", "cv2"]
    for place, order in zip(itertools.cycle(range(4)), itertools.permutations(others)):
        names = [*order[:place], "gopfs", *order[place:]]
        run_with_torch(BESIDE, tmp_path, video, *names, env={"PYTHONPATH": folder})
        for frame in np.load(tmp_path / "frames.npy"):
            assert distance(frame, rgb(video, 128, 96)[0]) < 2


LOADER = """
import sys, threading
import gopfs, numpy, torch

def read_on():
    while not done.is_set():
        rows[7]

if __name__ == "__main__":
    rows, done = gopfs.Rows(gopfs.open(sys.argv[1])), threading.Event()
    threading.Thread(target=read_on).start()
    try:
        how = {"batch_size": 32, "num_workers": 2, "multiprocessing_context": sys.argv[2]}
        epochs = [
            torch.cat(list(torch.utils.data.DataLoader(rows, collate_fn=collate, **how)))
            for collate in (torch.from_numpy, None)
        ]
    finally:
        done.set()
    numpy.save("epochs.npy", torch.stack(epochs).numpy())
"""


@pytest.mark.parametrize("start", ["fork", "spawn", "forkserver"])
def test_a_data_loader_reads_while_its_parent_does(gopfs, serve, tmp_path, start):
    pack = gopfs.pack(tmp_path / "a.video", noisy_video())
    run_with_torch(LOADER, tmp_path, serve(tmp_path).url(pack.name) + "?key=hush", start)
    for epoch in np.load(tmp_path / "epochs.npy"):
        assert np.array_equal(epoch, rgb(noisy_video(), 128, 96))


def test_the_manuals_loader_runs(gopfs, tmp_path):
    gopfs.pack(tmp_path / "episodes.video", noisy_video())
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    [code] = [code for code in examples if "import torch" in code]
    assert run_with_torch(code, tmp_path).count("[32, 224, 224, 3]") == 7
