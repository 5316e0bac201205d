"""index.html, in Chromium. Frames carry their number as a bar code, read off the screen."""

import io
import json
import os
import re
import shutil
from itertools import product
from pathlib import Path
from urllib.parse import unquote_to_bytes

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from chromium import open_browser
from harness import blobs
from harness.lerobot import TOUCH, Dataset
from harness.media import X264, ffmpeg
from harness.package import package
from harness.packs import Pack
from harness.program import Mount
from harness.samples import samples
from harness.served import Served

pytest_plugins = ["harness.network"]

BITS, GOP, FRAMES, FPS = 8, 16, 256, 50
STRANGE_NAMES = [
    b"<img src=x onerror=window.hacked=1>.mp4",
    b"<!--<script>{{page}}&amp;.mp4",
    b"\"'`${window.hacked=1}\\.mp4",
    b"a#b?c=d 100% %41%2F.mp4",
    b"javascript:window.hacked=1;.mp4",
    b"caf\xe9 \xff\n.mp4",
    "日本語".encode() * 27 + b".mp4",
]
TASKS = ["</script><img src=x onerror=window.hacked=1> 'Open' it", "Schließen " + "箱" * 1500]
EPISODE = 100  # frames
CAMERAS = {"left #1": 0, "right": 7}  # the frame at which each has the first episode


def bar_coded(out, options, frames=FRAMES):
    bits = np.arange(frames)[:, None] >> np.arange(BITS) & 1
    pixels = (bits * 255).astype(np.uint8).repeat(8, axis=1)[:, None].repeat(32, axis=1)
    raw = f"-f rawvideo -pix_fmt gray -s 64x32 -r {FPS} -i -"
    ffmpeg(raw, options, "-pix_fmt yuv420p", out, input=pixels.tobytes())
    return out


def write_dataset(root, video):
    """LeRobot v3.0, whose episodes start inside GOPs. The third lies past the video's end."""
    features = {camera: {"dtype": "video"} for camera in CAMERAS}
    features["state"] = {"dtype": "float32", "shape": [2], "names": {"motors": ["<b>up", "down"]}}
    info = {"codebase_version": "v3.0", "fps": FPS, "chunks_size": 1000, "features": features}
    info |= {"total_episodes": 3, "total_frames": 3 * EPISODE}
    info |= {"data_path": "data/{chunk_index}/{file_index}.parquet"}
    info |= {"video_path": "{video_key}/{chunk_index}-{file_index}.mp4"}
    episodes, rows = [], []
    for number in range(3):
        first, end = number * EPISODE, (number + 1) * EPISODE
        episode = {"episode_index": number, "length": EPISODE, "tasks": [TASKS[number % 2]]}
        episode |= {"dataset_from_index": first, "dataset_to_index": end}
        episode |= {"data/chunk_index": 0, "data/file_index": 0}
        for camera, offset in CAMERAS.items():
            place = {"chunk_index": 0, "file_index": 0}
            place |= {
                "from_timestamp": (offset + first) / FPS,
                "to_timestamp": (offset + end) / FPS,
            }
            episode |= {f"videos/{camera}/{key}": value for key, value in place.items()}
        episodes.append(episode)
        for frame, index in enumerate(range(first, end)):
            row = {"index": index, "episode_index": number, "task_index": number % 2}
            row |= {"frame_index": frame, "timestamp": frame / FPS, "remark": "no number"}
            rows.append(row | {"state": [index, float("nan") if frame == 50 else -index / 2]})
    tables = {
        "meta/episodes/chunk-000/file-000.parquet": episodes,
        "meta/tasks.parquet": [{"task_index": n, "task": task} for n, task in enumerate(TASKS)],
        "data/0/0.parquet": rows,
    }
    for path, table in tables.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.Table.from_pylist(table), root / path)
    (root / "meta/info.json").write_text(json.dumps(info), encoding="utf-8-sig")
    for camera in CAMERAS:
        (root / camera).mkdir()
        shutil.copy(video, root / camera / "0-0.mp4")


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    top = tmp_path_factory.mktemp("pages")
    video = bar_coded(top / "a.mp4", f"{X264}:keyint={GOP}:bframes=2")
    ffmpeg("-i", video, "-c copy -output_ts_offset 7", top / "late.ts")
    uneven = "-vf setpts='N+gte(N,100)*50' -fps_mode passthrough"
    bar_coded(top / "uneven.mp4", f"{uneven} {X264}:keyint={GOP}:bframes=0")
    bar_coded(top / "old.avi", "-f lavfi -i sine=d=5 -c:a aac -c:v mpeg4 -g 16")
    seed = bar_coded(tmp_path_factory.mktemp("seed") / "a.mp4", f"{X264}:keyint=1")
    ffmpeg("-stream_loop 299 -i", seed, "-c copy", top / "long.mp4")
    (top / "cut.mp4").write_bytes(video.read_bytes()[:100])
    shutil.copytree(samples() / "table", top / "table")
    write_dataset(top / "robot", video)
    blobs.write(top / "clips.blob", [video.read_bytes(), None, video.read_bytes()])
    blobs.write(top / "pictures.blob", [ffmpeg("-i", video, "-frames:v 1 -f mjpeg -")] * 2)

    for folder in ("strange", "own/%page"):
        (top / folder).mkdir(parents=True)
    for name in STRANGE_NAMES:
        shutil.copy(video, top / "strange" / os.fsdecode(name))
    shutil.copy(video, top / "own")
    (top / "own/index.html").write_text("theirs")
    (top / "own/%page/page.js").write_text("window.hacked = 1")
    return top


@pytest.fixture(scope="module")
def chromium():
    with open_browser() as browser:
        yield browser


@pytest.fixture
def browser(chromium):
    chromium.resize(640, 600)
    yield chromium
    exceptions = chromium.seen("Runtime.exceptionThrown")
    refusals = [e for e in chromium.seen("Log.entryAdded") if e["entry"]["source"] == "security"]
    hacked = chromium.evaluate("window.hacked")
    chromium.open("about:blank")
    assert (exceptions, refusals, hacked) == ([], [], None)


@pytest.fixture(scope="module")
def served(videos):
    with Served(videos, "--cache-dir", videos.with_name("served-cache")) as server:
        yield server.url


@pytest.fixture(scope="module")
def mounted(videos, tmp_path_factory):
    with Mount(videos, tmp_path_factory.mktemp("mounted")) as mount:
        yield f"{mount.path.as_uri()}/"


@pytest.fixture(params=["mounted", "served"])
def base(request):
    return request.getfixturevalue(request.param)


def visit(browser, url):
    browser.open(url)
    browser.wait()


def follow(browser, selector):
    with browser.navigating():
        browser.click(selector)
    browser.wait()


def texts(browser, selector):
    found = f"document.querySelectorAll({json.dumps(selector)})"
    return browser.evaluate(f"Array.from({found}, (node) => node.textContent)")


def enter(browser, selector, text):
    browser.evaluate(f"document.querySelector('{selector}').select()")
    browser.evaluate(f"document.querySelector('{selector}').focus()")
    browser.call("Input.insertText", text=str(text))
    browser.press("Enter")
    browser.evaluate("document.activeElement.blur()")


def search(browser, text):
    enter(browser, "#filter", text)
    browser.wait("location.hash.includes('filter=')")
    browser.wait()


def bar_code(browser, selector):
    """Of the picture that is fitted into that element."""
    box = browser.evaluate(f"""{{
        const node = document.querySelector({json.dumps(selector)});
        node.scrollIntoView({{block: "nearest"}});
        const {{x, y, width, height}} = node.getBoundingClientRect();
        const shown = Math.min(width, 2 * height);
        ({{x: x + scrollX + (width - shown) / 2, y: y + scrollY + height / 2, width: shown}});
    }}""")
    picture = browser.screenshot(clip={**box, "height": 1, "scale": 1})
    [line] = np.asarray(Image.open(io.BytesIO(picture)).convert("L"))
    return sum(int(line[int((bit + 0.5) * len(line) / BITS)] > 127) << bit for bit in range(BITS))


def assert_comes_to(browser, selector, frame):
    """A video element paints a little after it says that it has sought or ended."""
    assert any(bar_code(browser, selector) == frame for _ in range(50)), bar_code(browser, selector)


def assert_rests_at(browser, frame):
    browser.wait()
    assert texts(browser, ".screen span.badge") == [f"frame {frame}"]
    assert bar_code(browser, ".screen") == frame % 2**BITS


def test_a_keyframe_and_the_keys_lead_to_their_frames(browser, base):
    visit(browser, f"{base}a.mp4/index.html")
    assert_rests_at(browser, 0)
    browser.click(".strip button:nth-child(4)")
    assert_rests_at(browser, 3 * GOP)
    for key, shift, frame in [
        ("ArrowLeft", False, 3 * GOP - 1),
        ("ArrowLeft", True, 2 * GOP),
        ("End", False, FRAMES - 1),
    ]:
        browser.press(key, shift)
        assert_rests_at(browser, frame)
    urls = [event["request"]["url"] for event in browser.seen("Network.requestWillBeSent")]
    assert [url for url in urls if not url.startswith((base, "data:"))] == []


@pytest.mark.parametrize("name", ["a.mp4", "late.ts", "uneven.mp4", "old.avi"])
def test_the_player_shows_the_frame_that_it_counts(browser, mounted, name):
    visit(browser, f"{mounted}{name}/index.html#frame=120")
    browser.press(" ")
    browser.wait("document.querySelector('#frame').value > 123")
    browser.press(" ")
    frame = int(browser.evaluate("document.querySelector('#frame').value"))
    assert_rests_at(browser, frame)
    # Under the exact picture, Chromium may keep a later frame after a seek that comes with a pause.
    browser.wait("!document.querySelector('video').seeking")
    browser.press("ArrowLeft")
    assert_rests_at(browser, frame - 1)
    browser.evaluate("document.querySelector('.screen img').hidden = true")
    assert_comes_to(browser, "video", frame - 1)
    is_encoded = "@encode" in browser.evaluate("document.querySelector('video').src")
    assert is_encoded == (name == "old.avi")


def test_what_the_browser_lacks_plays_to_the_end_in_encoded_pieces(browser, served):
    visit(browser, f"{served}old.avi/index.html")
    browser.evaluate("document.querySelector('.speed').value = 4")
    browser.evaluate("document.querySelector('.speed').dispatchEvent(new Event('change'))")
    browser.click(".play")
    browser.wait(f"document.querySelector('.screen img').alt === 'Frame {FRAMES - 1}'")
    assert_rests_at(browser, FRAMES - 1)
    urls = {event["request"]["url"] for event in browser.seen("Network.requestWillBeSent")}
    pieces = " ".join(sorted(url.rpartition("/")[2] for url in urls if "@encode" in url))
    assert re.fullmatch(rf"0-(\d+)@encode.mp4 \1-{FRAMES}@encode.mp4", pieces)


def test_a_range_gives_paths_to_copy_and_its_clip_plays(browser, base):
    visit(browser, f"{base}a.mp4/index.html#frame=21")
    browser.press("i")
    enter(browser, "#to", 30)
    assert texts(browser, ".range a")[:2] == ["clips/21-30.mp4", "clips/21-30.npy"]
    browser.click(".range button")
    browser.evaluate("document.body.append(document.createElement('textarea'))")
    browser.click("textarea")
    browser.call("Input.dispatchKeyEvent", type="keyDown", commands=["paste"])
    pasted = browser.evaluate("document.querySelector('textarea').value")
    assert pasted == f"{base.removeprefix('file://')}a.mp4/clips/21-30.mp4"

    clip = browser.evaluate("document.querySelector('.range a').href")
    browser.mouse("Pressed", ".track", 100.5 / FRAMES, shift=True)
    browser.mouse("Moved", ".track", 60.5 / FRAMES, shift=True)
    browser.mouse("Released", ".track", 60.5 / FRAMES, shift=True)
    assert texts(browser, ".range a")[0] == "clips/60-101.mp4"
    assert_rests_at(browser, 60)

    browser.evaluate(f"""{{
        const clip = document.createElement("video");
        Object.assign(clip, {{id: "clip", src: "{clip}", width: 256}});
        document.body.prepend(clip);
    }}""")
    browser.wait("clip.readyState > 1")
    assert_comes_to(browser, "#clip", 21)
    browser.evaluate("clip.play()")
    browser.wait("clip.ended")
    assert_comes_to(browser, "#clip", 29)


def test_a_strip_of_many_gops_has_only_those_in_view(browser, served, gopfs, videos):
    last = 300 * FRAMES - 1
    visit(browser, f"{served}long.mp4/index.html")
    browser.evaluate("document.querySelector('.strip').scrollLeft = 1e9")
    browser.wait(f"document.querySelector('.strip').textContent.endsWith({last})")
    assert len(texts(browser, ".strip button")) < 12
    browser.click(".strip button:last-child")
    assert_rests_at(browser, last)
    size = len(gopfs.cat(videos / "long.mp4", f"gops/{last}.mp4"))
    assert texts(browser, ".gop") == [f"GOP {last} · 1 frame · {size / 1000:.3g} kB"]


def test_cards_show_facts_pictures_and_causes(browser, served, gopfs, videos):
    visit(browser, f"{served}index.html")
    assert texts(browser, ".card .name") == sorted(os.listdir(videos))
    size = (videos / "a.mp4").stat().st_size / 1000
    facts = ["0:05.1", "a.mp4", "", f"64\u00d732 · h264 · {size:.3g} kB"]
    assert texts(browser, "[title='a.mp4'] > *") == facts
    assert bar_code(browser, "[title='a.mp4'] img") == FRAMES // GOP // 3 * GOP
    [cause] = texts(browser, ".problem")
    assert cause in gopfs.refusal(videos / "cut.mp4")
    follow(browser, "[title='cut.mp4']")
    assert texts(browser, ".problem") == [cause]


def test_strange_names_stay_text_and_lead_to_their_videos(browser, base):
    visit(browser, f"{base}strange/index.html")
    names = sorted(STRANGE_NAMES)
    assert texts(browser, ".name") == [name.decode(errors="replace") for name in names]
    assert len(texts(browser, ".card img")) == len(names)
    links = browser.evaluate("Array.from(document.querySelectorAll('.card'), (a) => a.href)")
    assert [unquote_to_bytes(link.split("/")[-2]) for link in links] == names
    search(browser, "#B?c=d 100% %41")
    assert texts(browser, ".name") == ["a#b?c=d 100% %41%2F.mp4"]
    for link, name in zip(links, names, strict=True):
        if base.startswith("file:") or b"<" in name:
            visit(browser, link)
            assert texts(browser, "h1") == [name.decode(errors="replace")]
            assert texts(browser, ".screen .badge") == ["frame 0"]
            assert browser.evaluate("window.hacked") is None


def test_a_sources_own_files_keep_their_names(browser, mounted, gopfs, videos):
    assert gopfs.cat(videos, "own/index.html") == b"theirs"
    gopfs.cat(videos, "strange/%index.html", status=1)
    visit(browser, f"{mounted}index.html")
    follow(browser, "[title=own]")
    assert browser.evaluate("location.href") == f"{mounted}own/%25index.html"
    follow(browser, "[title='a.mp4']")
    follow(browser, "#trail a:last-child")
    assert texts(browser, ".name") == ["%page", "a.mp4"]


def test_a_table_shows_its_videos_and_links_lead_back_from_latest(browser, mounted, gopfs, videos):
    lines = gopfs.json_lines("inspect", videos / "table", "--json")
    visit(browser, f"{mounted}table/index.html")
    links = browser.evaluate("Array.from(document.querySelectorAll('.card'), (a) => a.href)")
    paths = {link.removeprefix(f"{mounted}table/").removesuffix("/index.html") for link in links}
    assert {path for path in paths if ".video/" in path} == {line["path"] for line in lines}
    assert not texts(browser, ".problem")
    visit(browser, f"{mounted}table/latest/camera/index.html")
    follow(browser, "#trail a:nth-of-type(2)")
    assert browser.evaluate("location.href") == f"{mounted}table/index.html"


def test_a_dataset_shows_its_episodes_and_filters_them_by_task(browser, served):
    visit(browser, f"{served}robot/")
    assert texts(browser, ".task") == [*TASKS, TASKS[0]]
    assert len(texts(browser, ".card img")) == 2
    assert "don't fit the video" in texts(browser, "[title='000002'] .problem")[0]
    search(browser, "'OPEN'")
    assert texts(browser, ".name") == ["000000", "000002"]
    follow(browser, ".card")
    assert texts(browser, ".tasks") == TASKS[:1]


def test_an_episodes_cameras_and_plots_keep_in_step(browser, mounted):
    def assert_shows(frame):
        browser.wait()
        row = EPISODE + frame
        down = "\u2013" if frame == 50 else f"{-row / 2:g}"
        assert texts(browser, ".legend p") == [f"<b>up{row}", f"down{down}"]
        place = browser.evaluate(
            "parseFloat(document.querySelector('.plots .playhead').style.left)"
        )
        assert place == pytest.approx(100 * frame / EPISODE)
        for number, offset in enumerate(CAMERAS.values(), 1):
            assert_comes_to(browser, f".screen:nth-child({number})", offset + row)

    visit(browser, f"{mounted}robot/episodes/000001/index.html")
    assert texts(browser, ".camera") == list(CAMERAS)
    assert texts(browser, ".plots h2, .tasks") == [TASKS[1], "state"]
    browser.click(".plots .track", 50.5 / EPISODE)
    assert_shows(50)
    browser.evaluate("window.cameras = Array.from(document.querySelectorAll('video'))")
    browser.wait("cameras.every((video) => video.readyState > 1 && !video.seeking)")
    browser.evaluate("document.querySelectorAll('.screen img').forEach((i) => i.hidden = true)")
    assert_shows(50)
    browser.press(" ")
    browser.wait("cameras.every((video) => video.played.length && video.played.end(0) > 1.1)")
    browser.wait(f"document.querySelector('.screen img').alt === 'Frame {EPISODE - 1}'")
    assert_shows(EPISODE - 1)


def test_an_episode_without_cameras_shows_its_images_and_plays(browser, tmp_path):
    dataset = Dataset(tmp_path)
    with dataset.info() as info:
        info["features"] = {TOUCH: info["features"][TOUCH]}
    with Served(dataset.root) as served:
        visit(browser, f"{served.url}episodes/2/")
        browser.press(" ")
        image = f"/rows/{TOUCH}/{dataset.rows_of(2)[-1]}.png"
        browser.wait(f"document.querySelector('.screen img').src.endsWith('{image}')")
        browser.wait("document.querySelector('.play').textContent === 'Play'")
        assert texts(browser, ".tasks") == [dataset.rows[dataset.rows_of(2)[-1]]["task"]]


def test_blob_files_show_their_videos_and_pictures(browser, served):
    for name, shown in [("clips", ["000000.mp4", "000002.mp4"]), ("pictures", ["000000.jpg"])]:
        visit(browser, f"{served}{name}.blob/")
        browser.wait("Array.from(document.images).filter((i) => i.naturalWidth).length === 2")
        assert texts(browser, ".name")[: len(shown)] == shown


@pytest.mark.parametrize("name", ["frames", "clips"])
def test_a_directory_that_lists_as_empty_shows_names_that_work(browser, served, videos, name):
    visit(browser, f"{served}a.mp4/{name}/")
    examples = texts(browser, ".examples a")
    assert len(examples) > 3
    with package.open(videos / "a.mp4") as tree:
        assert all(tree.read(f"{name}/{example}") for example in examples)


def test_every_directory_has_a_page_by_name_only():
    with package.open(samples()) as tree:
        directories, kinds = ["."], set()
        for directory in directories:
            try:
                names = tree.listdir(directory)
            except NotADirectoryError:
                continue
            assert not {"index.html", "%page"} & set(names)
            page = tree.read(f"{directory}/index.html").decode()
            told = json.loads(page.partition('id="page">')[2].partition("</script>")[0])
            assert "error" not in told, directory
            directories += [f"{directory}/{name}" for name in names]
            kinds.add(Path(directory).name)
    assert kinds >= {".gopfs", "gops", "rows", "tags", "files", "latest", "maps.blob"}


def test_any_question_gets_an_answer_or_does_not_exist(videos):
    kinds = ["cards", "files", "beneath", "card", "timeline", "rows", "none"]
    texts = ["", "..%2F..%2F..", "meta.json", "%", "%00%FF", "%25page", "x" * 900]
    answers = set()
    with package.open(videos) as tree:
        for directory, kind, number, text in product(
            ["table", "a.mp4", "robot/episodes/1"], kinds, [0, 2**63 - 1, 2**63, -1], texts
        ):
            try:
                script = tree.read(f"{directory}/%page/{kind}@{number}@{text}.js")
            except FileNotFoundError:
                assert kind == "none" or number in (2**63, -1)
                continue
            answers |= set(json.loads(script.removeprefix(b"document.currentScript.answer = ")))
    assert answers >= {"items", "about", "gops", "text", "error"}


def test_a_page_of_a_large_pack_touches_only_its_videos(browser, server, tmp_path):
    count = 100_000
    video = bar_coded(tmp_path / "a.mp4", f"{X264} -bsf:v filter_units=remove_types=6", 1)
    size = video.stat().st_size
    runs = [(1, number, 0) for number in range(count)]
    Pack([video.read_bytes()] * count, [b""] * count, runs).write(tmp_path / "all.video")

    def assert_shows(numbers):
        browser.wait()
        assert texts(browser, ".name") == [f"{number:06}" for number in numbers]
        assert len(texts(browser, ".card img")) == len(numbers)
        assert server.stats()["requests"] <= 3 * len(numbers) + 3
        starts = [span.start for span in server.ranges() if span.stop < count * size]
        assert {start // size for start in starts} <= set(numbers)
        server.reset()

    with Served(server.url("all.video")) as served:
        browser.open(served.url)
        assert_shows(range(24))
        browser.press("ArrowRight")
        assert_shows(range(24, 48))
        enter(browser, ".number", 2001)
        assert_shows(range(48_000, 48_024))
        search(browser, "07777")
        assert_shows([7777, *range(77770, 77780)])
        assert texts(browser, ".place")[0] == "1\u201311 of 11"
    (tmp_path / "all.video").unlink()


def test_a_passing_failure_is_shown_and_does_not_stick(browser, faulty, mount, videos, tmp_path):
    server = faulty()
    shutil.copy(videos / "a.mp4", server.root)
    (tmp_path / "list").write_text(server.url("a.mp4"))
    url = mount(None, "--list", tmp_path / "list").path.as_uri()
    server.set(faults=[403])
    for page, shown in [("a.mp4/index.html", ".screen"), ("index.html", ".card img")]:
        visit(browser, f"{url}/{page}")
        assert "403" in texts(browser, ".problem")[0]
        assert not texts(browser, shown)
    server.set()
    browser.click(".problem button")
    browser.wait("document.querySelector('.card img')")
    follow(browser, ".card")
    assert_rests_at(browser, 0)
    browser.open("about:blank")


def test_dark_mode_and_a_narrow_window(browser, served):
    for page in ("strange/", "a.mp4/"):
        browser.resize(340, 600, dark=True)
        visit(browser, served + page)
        assert browser.evaluate("document.documentElement.scrollWidth") <= 340
        corner = browser.screenshot(clip={"x": 0, "y": 0, "width": 1, "height": 1, "scale": 1})
        assert Image.open(io.BytesIO(corner)).convert("L").getpixel((0, 0)) < 40
