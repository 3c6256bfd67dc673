"""A recording that is damaged says so, however it comes, and a healthy one never does."""

import os
import subprocess
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import av
import pytest
from servers import program, web_server
from support import cli, pipeline, write, write_video

H264 = "-c:v libx264 -g 10 -pix_fmt yuv420p"
SOUND = "-f lavfi -i sine=d=2.3"
RECIPES = {
    "a.ts": f"{SOUND} {H264}",
    "hevc.ts": "-c:v libx265 -x265-params log-level=0",
    "a.m2ts": H264,
    "a.gif": "",
    "a.apng": "",
    "a.mjpeg": "",
    "a.flv": f"{SOUND} {H264} -c:a aac",
    "late.flv": f"{H264} -output_ts_offset 100",
    "a.mkv": f"{SOUND} {H264}",
    "a.mpg": "",
    "a.mxf": "",
    "a.ivf": "",
    "a.ogv": SOUND,
    "a.wmv": "",
    "a.y4m": "",
    # These are written to a pipe, with a length that is a placeholder or a wrong guess.
    "piped.avi": "-f avi",
    "piped.ivf": "-f ivf",
    "piped.flv": f"{H264} -t 60 -f flv",
    "piped.mkv": f"{H264} -t 60 -f matroska",
}
SERVED = ["a.ts", "a.gif", "a.flv", "a.mkv", "a.mpg", "a.y4m"]
CASES = [(name, way) for name in RECIPES for way in ("file", "stdin")]
CASES += [(name, "web") for name in SERVED]


def ffmpeg(recipe, output, seconds=2):
    pictures = f"-v error -f lavfi -i testsrc2=s=96x64:r=25:d={seconds}"
    command = [program("ffmpeg"), *pictures.split(), *recipe.split(), output]
    return subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """The bytes of 50 frames, by the recipe's name."""
    folder = tmp_path_factory.mktemp("made")

    def make(name):
        if name.startswith("piped"):
            return ffmpeg(RECIPES[name], "-")
        if not (folder / name).exists():
            ffmpeg(RECIPES[name], folder / name)
        return (folder / name).read_bytes()

    return make


@contextmanager
def on_stdin(content):
    def send():
        with suppress(BrokenPipeError), open(inlet, "wb") as pipe:
            pipe.write(content)

    (outlet, inlet), before = os.pipe(), os.dup(0)
    os.dup2(outlet, 0)
    threading.Thread(target=send, daemon=True).start()
    try:
        yield
    finally:
        os.dup2(before, 0)
        os.close(before)
        os.close(outlet)


def run(name, content, way="file"):
    """How many frames there are, and what was said to be wrong."""
    Path(name).write_bytes(content)
    if way == "file":
        report = pipeline().run(name)
    elif way == "stdin":
        with on_stdin(content):
            report = pipeline().run("stdin")
    else:
        with web_server(folder=Path.cwd()) as url:
            report = pipeline().run(f"{url}/{name}", max_frames=500)
    return report.frames, " ".join(map(str, report.failures))


def video_packets(name):
    with av.open(name) as container:
        return [packet for packet in container.demux(video=0) if packet.size]


@pytest.mark.parametrize(("name", "way"), CASES)
def test_a_whole_recording_passes_and_a_cut_one_does_not(made, name, way):
    whole = made(name)
    assert run(name, whole, way) == (50, "")
    for share in (0.55, 0.8):
        frames, said = run(name, whole[: int(len(whole) * share) | 1], way)
        assert 10 < frames < 50
        assert "is damaged" in said


@pytest.mark.parametrize("way", ["file", "stdin", "web"])
@pytest.mark.parametrize("name", ["a.gif", "late.flv", "a.ivf", "a.ts"])
def test_so_it_is_when_every_frame_that_is_left_is_whole(made, name, way):
    whole = made(name)
    Path(name).write_bytes(whole)
    end = video_packets(name)[12].pos + 3 * (name == "a.ts")
    frames, said = run(name, whole[:end], way)
    assert frames == 12
    assert "is damaged" in said


@pytest.mark.parametrize(
    ("name", "filler"), [("a.gif", b"by a tool\n"), ("a.mjpeg", bytes(3)), ("a.ts", bytes(1000))]
)
def test_filler_after_the_end_is_no_damage(made, name, filler):
    assert run(name, made(name) + filler) == (50, "")


@pytest.mark.parametrize("way", ["file", "stdin", "web"])
def test_errors_in_decoding_are_reported(made, way):
    content = bytearray(made("a.flv"))
    Path("a.flv").write_bytes(content)
    keyframe = video_packets("a.flv")[20]
    middle = keyframe.pos + keyframe.size // 2
    content[middle : middle + 200] = b"\xff" * 200
    assert "decoded with errors" in run("a.flv", content, way)[1]


@pytest.mark.parametrize("way", ["file", "stdin"])
@pytest.mark.parametrize(
    ("gone", "instead"), [(188, b""), (100, b""), (16 * 188, bytes(16 * 188))], ids=range(3)
)
def test_holes_in_mpeg_ts_are_reported(made, way, gone, instead):
    """FFmpeg's HEVC decoder does not say when it has patched a picture up."""
    whole = made("hevc.ts")
    Path("a.ts").write_bytes(whole)
    inside = [packet.pos + 188 for packet in video_packets("a.ts")[3:45] if packet.size > 400]
    assert len(inside) > 4
    for start in inside[:: len(inside) // 4]:
        assert "is damaged" in run("a.ts", whole[:start] + instead + whole[start + gone :], way)[1]


@pytest.mark.parametrize("way", ["file", "stdin"])
def test_so_are_whole_frames_that_were_overwritten_with_the_counters_left_in_step(way):
    whole = write_video("a.ts", 60, options={"g": "1", "crf": "40"}).read_bytes()
    starts = [packet.pos for packet in video_packets("a.ts")]
    start, end = starts[20], starts[36]
    frames, said = run("a.ts", whole[:start] + bytes(end - start) + whole[end:], way)
    assert frames == 44
    assert "is damaged" in said


@pytest.mark.parametrize("way", ["file", "stdin"])
def test_joined_segments_and_uneven_rates_are_no_holes(made, way):
    assert run("a.ts", made("a.ts") * 3, way) == (150, "")
    uneven = write_video("b.ts", 5, milliseconds=[0, 40, 80, 900, 940]).read_bytes()
    assert run("b.ts", uneven, way) == (5, "")


@pytest.mark.parametrize(("kind", "ending"), [("mpegts", "ts"), ("fmp4", "m4s")])
@pytest.mark.parametrize("missing", range(3))
def test_a_segment_that_the_server_lacks_is_reported(kind, ending, missing):
    ffmpeg(f"{H264} -hls_time 2 -hls_list_size 0 -hls_segment_type {kind}", "a.m3u8", 6)
    playlist = Path("a.m3u8").read_bytes()
    assert run("a.m3u8", playlist, "web") == (150, "")
    os.remove(f"a{missing}.{ending}")
    frames, said = run("a.m3u8", playlist, "web")
    assert frames == 100
    assert "of a stated 6.00 s" in said


def test_a_server_that_breaks_off_gives_what_it_sent(made):
    whole = made("a.flv")
    part = whole[: len(whole) // 2]

    def serve(request):
        request.send_response(200)
        request.send_header("Content-Length", str(len(whole)))
        request.end_headers()
        request.wfile.write(part)

    with web_server(serve) as url:
        report = pipeline().run(f"{url}/a.flv")
    assert "is damaged" in str(report.failures[0])
    assert report.frames == run("a.flv", part)[0]


@pytest.mark.slow
def test_the_command_fails_on_a_cut_recording_from_stdin(made):
    Path("a.mkv").write_bytes(made("a.mkv")[:-8000])
    with open("a.mkv") as file:
        job = write("job.yaml", "inputs: {frame: stdin}\noutputs: frame")
        assert "stdin is damaged" in cli("run", job, status=1, stdin=file).stderr


@pytest.mark.parametrize("way", ["file", "stdin", "web"])
def test_tags_need_not_be_utf_8(way):
    ffmpeg(f"{H264} -metadata title=cafX -metadata:s:v title=cafX -write_crc32 0", "a.mkv")
    content = Path("a.mkv").read_bytes()
    assert content.count(b"cafX") == 2
    assert run("a.mkv", content.replace(b"cafX", "café".encode("latin-1")), way) == (50, "")
