"""`.wav` and `.audio.npy` clips against ffmpeg's decode of the whole file."""

import io
import os
import random

import numpy as np
import pytest

from harness.media import X264, encode, ffmpeg, ffprobe
from harness.sound import Heard, chirps, read_wav, with_sound

# AAC and AC-3 draw noise from a generator whose state depends on where decoding began.
AAC = "-c:a aac -aac_coder fast -aac_pns 0"
EXACT, ROUNDED, NOISY = 0, 2e-6, 2e-3
KINDS = {
    "aac.mp4": (AAC, {"rate": 44100}, ROUNDED),
    "aac-5.1.mp4": (AAC, {"layout": "5.1"}, ROUNDED),
    "opus.mp4": ("-c:a libopus", {}, NOISY),
    "mp3.mp4": ("-c:a libmp3lame", {"rate": 22050, "layout": "mono"}, ROUNDED),
    "s24.mov": ("-c:a pcm_s24be", {"rate": 96000, "layout": "quad"}, EXACT),
    "aac.mkv": (AAC, {"rate": 44100}, ROUNDED),
    "opus.mkv": ("-c:a libopus", {}, NOISY),
    "vorbis.mkv": ("-c:a libvorbis", {"rate": 44100}, ROUNDED),
    "s16.mkv": ("-c:a pcm_s16le", {"rate": 44100}, EXACT),
    "aac.ts": (AAC, {"rate": 44100}, ROUNDED),
    "ac3.ts": ("-c:a ac3", {"layout": "5.1(side)"}, NOISY),
    "yamaha.mov": ("-c:a adpcm_yamaha", {"rate": 44100}, EXACT),
    "s24.vob": ("-c:a pcm_dvd", {"video": "-c:v mpeg2video"}, EXACT),
}


def load(path):
    return np.load(io.BytesIO(path.read_bytes()))


def assert_close(got, wanted, tolerance, name=""):
    assert got.shape == wanted.shape and got.dtype == wanted.dtype, name
    assert np.abs(got.astype(float) - wanted).max() <= tolerance, name


@pytest.mark.parametrize("kind", KINDS)
def test_any_clip_sounds_as_ffmpegs_decode_cut_at_the_sample(kind, mount, tmp_path):
    audio, options, tolerance = KINDS[kind]
    heard = Heard(with_sound(tmp_path / kind, audio, seconds=2, **options))
    clips = mount(heard.path) / "clips"
    chance = random.Random(kind)
    rates = [None, chance.choice([8000, 16000, 22050, 47999])]
    for turn in range(24):
        first, end = sorted(chance.sample(range(len(heard.starts)), 2))
        first = first if turn else 0
        rate = rates[turn % 2]
        mono = turn % 4 == 1
        name = f"{first}-{end}{f'@rate={rate}' if rate else ''}{'@mono' * mono}"
        allowed = max(tolerance, ROUNDED) if rate else tolerance
        wanted = heard.cut(first, end, "<f4", rate, mono)
        assert_close(load(clips / f"{name}.audio.npy"), wanted, allowed, name)
        if "quad" not in options.values():
            got_rate, got = read_wav((clips / f"{name}.wav").read_bytes())
            assert got_rate == (rate or heard.rate)
            wanted = heard.cut(first, end, "<i2", rate, mono)
            assert_close(got, wanted, np.ceil(allowed * 32768), name)


def test_a_wav_names_an_unusual_layout(gopfs, tmp_path):
    heard = Heard(with_sound(tmp_path / "a.mov", "-c:a pcm_s16le", seconds=1, layout="quad"))
    wav = tmp_path / "a.wav"
    wav.write_bytes(gopfs.cat(heard.path, "clips/3-20.wav"))
    assert ffprobe(wav, "-show_streams")["streams"][0]["channel_layout"] == "quad"
    assert ffmpeg("-i", wav, "-f s16le -") == heard.cut(3, 20, "<i2").tobytes()


@pytest.mark.concurrent
def test_the_bytes_do_not_depend_on_the_order_of_reads(gopfs, mount, tmp_path):
    """Noise makes the encoder substitute noise. Six channels make it several blocks long."""
    source = tmp_path / "noise.mp4"
    noise = "-f lavfi -i anoisesrc=d=9:r=48000:a=0.2:seed=1"
    ffmpeg(
        "-f lavfi -i color=s=16x16:r=5:d=9", noise, X264, "-ac 6 -b:a 96k -aac_coder fast", source
    )
    name = "clips/2-@rate=44100.audio.npy"
    whole = gopfs.cat(source, name)
    chance = random.Random(1)
    with open(mount(source, memory="16M") / name, "rb", buffering=0) as file:
        assert os.fstat(file.fileno()).st_size == len(whole)
        for _ in range(40):
            at, size = chance.randrange(len(whole)), chance.choice([1, 999, 300_001])
            assert os.pread(file.fileno(), size, at) == whole[at : at + size]


def test_a_long_clip_has_no_seam(gopfs, tmp_path):
    source = with_sound(tmp_path / "a.mkv", "-c:a flac", seconds=8, fps=5, rate=44100, layout="7.1")
    got = np.load(io.BytesIO(gopfs.cat(source, "clips/1-39@rate=48000.audio.npy")))
    assert_close(got, Heard(source).cut(1, 39, rate=48000), ROUNDED)


@pytest.mark.parametrize("extension", ["mp4", "mkv"])
def test_what_the_audio_lacks_is_silence(extension, gopfs, tmp_path):
    """The audio is from 0.5 s to 1.012 s, and from 1.512 s to 2.024 s."""
    source = tmp_path / f"a.{extension}"
    gap = "-af asetnsamples=4096,asetpts=PTS+24000+24000*gte(N\\,24576) -c:a flac -strict -2"
    ffmpeg(
        "-f lavfi -i color=s=16x16:r=10:d=3",
        chirps(1.024),
        X264,
        gap,
        "-frame_size 4096",
        source,
    )
    stored = np.frombuffer(ffmpeg("-i", source, "-f s16le -"), "<i2").reshape(-1, 2)
    wanted = np.zeros((3 * 48000, 2), "<i2")
    wanted[24000:][:24576] = stored[:24576]
    wanted[72576:][:24576] = stored[24576:]
    for first, end in [(0, 30), (0, 3), (11, 14), (12, 17), (25, 30)]:
        got = read_wav(gopfs.cat(source, f"clips/{first}-{end}.wav"))[1]
        assert_close(got, wanted[first * 4800 : end * 4800], EXACT, (first, end))


def test_a_video_without_audio_says_so(gopfs, tmp_path):
    source = encode(tmp_path / "silent.mp4", frames=5)
    for name in ("clips/0-3.wav", "clips/0-3@mono.audio.npy"):
        done = gopfs("cat", source, name, status=1)
        assert "has no audio" in done.stderr and not done.stdout


def test_a_wav_holds_4_gib(gopfs, mount, tmp_path):
    source = tmp_path / "a.mp4"
    ffmpeg("-f lavfi -i color=s=16x16:r=1/100:d=1500", chirps(0.1), X264, AAC, source)
    assert "WAV holds 4 GiB" in gopfs("cat", source, "clips/0-@rate=768000.wav", status=1).stderr
    array = mount(source) / "clips/0-@rate=768000.audio.npy"
    assert array.stat().st_size == 128 + 1500 * 768000 * 2 * 4


def test_damaged_sound_is_an_error_only_where_it_is_heard(gopfs, tmp_path):
    source = with_sound(tmp_path / "a.mp4", AAC, fps=10)
    wanted = Heard(source).cut(20, 25)
    packet = ffprobe(source, "-select_streams a -show_packets")["packets"][50]
    with source.open("r+b") as file:
        file.seek(int(packet["pos"]))
        file.write(b"\x3f" * int(packet["size"]))
    assert (
        "audio packet 50"
        in gopfs("cat", source, "clips/9-12.wav", status=1, text=False).stderr.decode()
    )
    assert_close(np.load(io.BytesIO(gopfs.cat(source, "clips/20-25.audio.npy"))), wanted, ROUNDED)


@pytest.mark.parametrize("extension", ["mp4", "mkv"])
def test_remote_sound_costs_one_request_for_its_own_stretch(extension, mount, server, tmp_path):
    source = with_sound(tmp_path / f"a.{extension}", AAC, seconds=20, fps=10, layout="mono")
    scanned = mount(server.url(source))
    scanned.json("meta.json")
    scanned.close()
    tree = mount(server.url(source), cache_dir=scanned.cache_dir)
    tree.json("meta.json")
    server.reset()
    clip = tree / "clips/100-110.audio.npy"
    assert clip.stat().st_size == 128 + 48000 * 4
    assert server.stats()["requests"] == 0
    assert_close(load(clip), Heard(source).cut(100, 110), ROUNDED)
    stats = server.stats()
    assert stats["requests"] == 1
    assert stats["body_bytes"] < source.stat().st_size * 1.5 / 20
