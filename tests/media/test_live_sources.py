import io
import itertools
import signal
import subprocess
import time
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import av
import av.device
import numpy as np
import PIL.Image
import psutil
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from servers import (
    HOST,
    PASSPHRASE,
    PASSWORD,
    PATIENCE,
    eventually,
    free_port,
    program,
    silent_server,
    web_server,
)
from support import (
    VXPIPE,
    assert_quadrants,
    cli,
    fault,
    in_background,
    json_lines,
    noise,
    pipeline,
    quadrants,
    running,
    said,
    write,
    write_image,
    write_video,
)

import vxpipe as vx
from vxpipe.graph.document import Endpoint
from vxpipe.media.frame import Arrival, Link
from vxpipe.media.live import cameras, network
from vxpipe.media.live.timeline import Timeline
from vxpipe.media.outage import Outage
from vxpipe.media.sources import find_sources


@pytest.fixture
def job():
    return write(
        "job.yaml",
        """
        inputs: frame
        nodes: {dot: {op: image_to_tensor, in: frame, size: [2, 2], interpolation: area}}
        outputs: {dot: a.jsonl}
        """,
    )


def assert_increasing(values):
    assert all(a < b for a, b in itertools.pairwise(values))


@pytest.mark.slow
@pytest.mark.parametrize("protocol", ["rtsp", "rtmp", "hls", "srt"])
def test_each_protocol(media_server, protocol):
    before, url = datetime.now(UTC), media_server.url(protocol)
    results = list(pipeline().stream({"uri": url, "overload": "block"}, max_frames=30))
    assert_quadrants(results[-1]["out"].numpy("rgb"))
    assert {result.source.partition("=")[0] for result in results} == {url.partition("=")[0]}
    assert [result.frame for result in results] == list(range(30))
    assert results[0].time == 0
    assert np.median(np.diff([result.time for result in results])) == pytest.approx(0.04, abs=1e-3)
    assert before <= results[0].clock <= results[-1].clock <= datetime.now(UTC)
    written = datetime.fromisoformat(results[0].to_dict()["clock"])
    assert abs((written - results[0].clock).total_seconds()) <= 0.001


@pytest.mark.slow
def test_frames_resume_after_each_of_ten_restarts(media_server, caplog):
    with pipeline() as pipe:
        seen = in_background(pipe.stream(media_server.url()))
        eventually(lambda: seen)
        for restarts in range(1, 11):
            media_server.kill()
            eventually(lambda: fault(pipe))
            media_server.start()
            eventually(lambda: pipe.stats().reconnects == restarts)  # noqa: B023
            count = len(seen)
            eventually(lambda: len(seen) > count)  # noqa: B023
    assert_increasing([result.time for result in seen])
    assert_increasing([result.frame for result in seen])
    passed = (seen[-1].clock - seen[0].clock).total_seconds()
    assert seen[-1].time >= passed * 0.8  # the outages count too
    assert "trying again" in caplog.text


@pytest.mark.parametrize("scheme", ["rtsp", "rtmp", "http"])
def test_a_server_that_accepts_and_stays_silent_times_out(scheme):
    with silent_server() as address, pipeline() as pipe:
        seen = in_background(pipe.stream({"uri": f"{scheme}://{address}/a/b", "timeout": 0.3}))
        assert eventually(lambda: fault(pipe)).startswith(("no answer for", "no video for"))
    assert seen == []


@pytest.mark.slow
def test_so_does_one_that_stalls_midway(media_server):
    with pipeline() as pipe:
        seen = in_background(pipe.stream({"uri": media_server.url(), "timeout": 1.5}))
        eventually(lambda: seen)
        media_server.children[0].send_signal(signal.SIGSTOP)
        assert "for 1.5 s" in eventually(lambda: fault(pipe))
        media_server.children[0].send_signal(signal.SIGCONT)
        eventually(lambda: pipe.stats().reconnects)


@pytest.mark.slow
@pytest.mark.parametrize("is_silent", [True, False])
def test_ctrl_c_works_while_waiting_for_a_server(job, is_silent):
    with silent_server() as address:
        address = address if is_silent else f"{HOST}:{free_port()}"
        job.write_text(
            job.read_text().replace(
                "inputs: frame", f"inputs: {{frame: {{uri: 'rtsp://{address}/a', timeout: 600}}}}"
            )
        )
        with running(job, "--listen", "0") as child:
            eventually(lambda: ("preview at" if is_silent else "refused") in said())
            time.sleep(0.3)
            child.send_signal(signal.SIGINT)
            assert child.wait(PATIENCE) == 130


@pytest.mark.slow
@pytest.mark.parametrize("password", [PASSWORD, "hun%23t%40r2"])
def test_a_password_works_as_typed_and_reaches_no_output(media_server, job, password):
    url = media_server.url(path="private", login=f"me:{password}@")
    done = cli("run", job, "-i", url, "-o", "dot=out/{name}.jsonl", "--max-frames", 2)
    (file,) = Path("out").iterdir()
    assert file.name == f"127_0_0_1_{media_server.ports['rtsp']}_private.jsonl"
    assert json_lines(file)[0]["source"] == media_server.url(path="private")
    assert "hun" not in done.stderr + file.read_text()


@pytest.mark.slow
def test_no_childs_command_line_shows_an_srt_secret(media_server, monkeypatch):
    monkeypatch.setattr(network, "pyav_has_srt", lambda: False)
    before = set(psutil.Process().children(recursive=True))
    with pipeline() as pipe:
        url = f"{media_server.url('srt', 'sealed')}&passphrase={PASSPHRASE}"
        seen = in_background(pipe.stream(url))
        eventually(lambda: seen)
        (relay,) = set(psutil.Process().children(recursive=True)) - before
        shown = " ".join(relay.cmdline())
    assert_quadrants(seen[0]["out"].numpy("rgb"))
    assert "a-secret" not in shown
    assert "read:sealed" not in shown


@pytest.mark.slow
def test_a_wrong_password_is_named_as_the_cause(media_server, caplog):
    with pipeline() as pipe:
        in_background(pipe.stream(media_server.url(path="private", login="me:hunter3@")))
        eventually(lambda: "401" in fault(pipe))
    assert "hunter3" not in caplog.text + str(pipe.stats())


@pytest.mark.slow
def test_mjpeg_is_timed_by_arrival_and_may_change_size():
    def serve(request):
        request.send_response(200)
        request.send_header("Content-Type", "multipart/x-mixed-replace; boundary=b")
        request.end_headers()
        for index in itertools.count():
            jpeg = io.BytesIO()
            picture = PIL.Image.fromarray(quadrants(64 if index < 8 else 96))
            picture.save(jpeg, "JPEG", quality=95, subsampling=1 if index % 2 else 2)
            head = f"--b\r\nContent-Type: image/jpeg\r\nContent-Length: {jpeg.tell()}\r\n\r\n"
            request.wfile.write(head.encode() + jpeg.getvalue() + b"\r\n")
            time.sleep(0.1)

    with web_server(serve) as url:
        results = list(
            pipeline().stream({"uri": f"{url}/video", "overload": "block"}, max_frames=20)
        )
    assert [result["out"].width for result in results] == [64] * 8 + [96] * 12
    for result in results:
        assert_quadrants(result["out"].numpy("rgb"))
    passed = (results[-1].clock - results[0].clock).total_seconds()
    assert results[-1].time == pytest.approx(passed, abs=0.1)


def hls(frames):
    write_video("whole.mp4", frames, options={"g": "50"})
    cutting = "-c", "copy", "-hls_time", "2", "-hls_list_size", "0", "a.m3u8"
    subprocess.run([program("ffmpeg"), "-v", "error", "-i", "whole.mp4", *cutting], check=True)
    return Path("a.m3u8")


@pytest.mark.parametrize("name", ["a.m3u8", "whole.mp4"])
def test_a_recording_on_a_web_server_is_read_once_and_whole(name):
    hls(150)
    with web_server(folder=Path.cwd()) as url:
        results = list(pipeline().stream(f"{url}/{name}"))
    assert [result.time for result in results] == pytest.approx(np.arange(150) / 25)
    assert results[0].clock is None


def test_fragments_of_mp4_with_no_stated_end_are_live():
    write_video("a.mp4", 50, options={"g": "10"})
    cutting = "-c", "copy", "-movflags", "frag_keyframe+empty_moov", "fragments.mp4"
    subprocess.run([program("ffmpeg"), "-v", "error", "-i", "a.mp4", *cutting], check=True)
    Path("fragments").write_bytes(Path("fragments.mp4").read_bytes())

    def serve(request):
        request.send_response(200)
        request.end_headers()
        request.wfile.write(Path("fragments").read_bytes())

    with web_server(serve) as url:
        source = {"uri": f"{url}/live", "overload": "block"}
        assert len(list(pipeline().stream(source, max_frames=60))) == 60
    with web_server(folder=Path.cwd()) as url:
        assert len(list(pipeline().stream(f"{url}/fragments", max_frames=60))) == 50


def test_a_missing_recording_is_an_error_and_no_outage():
    with web_server(folder=Path.cwd()) as url, pytest.raises(vx.InputError, match="404"):
        list(pipeline().stream(f"{url}/a.mp4"))


@pytest.mark.slow
@pytest.mark.parametrize("overload", ["block", "latest"])
def test_bursts_of_fifty_frames_are_not_lost(overload):
    playlist = hls(150)
    playlist.write_text(playlist.read_text().replace("#EXT-X-ENDLIST", ""))
    with web_server(folder=Path.cwd()) as url:
        source = {"uri": f"{url}/a.m3u8", "overload": overload}
        results = list(pipeline().stream(source, max_frames=60))
    if overload == "block":
        assert [result.frame for result in results] == list(range(60))
    else:  # spread out, instead
        assert (results[-1].clock - results[0].clock).total_seconds() > results[-1].time - 0.5


def test_a_playlist_from_a_server_cannot_name_a_local_file():
    playlist = hls(50)
    playlist.write_text(playlist.read_text().replace("a0.ts", f"file:{Path('a0.ts').resolve()}"))
    with web_server(folder=Path.cwd()) as url, pipeline() as pipe:
        seen = in_background(pipe.stream(f"{url}/a.m3u8"))
        eventually(lambda: fault(pipe))
    assert seen == []


@pytest.mark.slow
def test_a_decoder_that_falls_behind_skips_to_a_keyframe(media_server):
    (source,), link = find_sources(Endpoint(media_server.url())), Link(may_drop=True)
    frames = source.frames(link)
    next(frames)
    paused = time.time()
    time.sleep(2.5)
    frame = next(frames)
    frames.close()
    assert frame.arrival.clock > paused + 1
    assert link.dropped >= 25
    assert_quadrants(frame.read().numpy("rgb"))


@given(st.lists(st.tuples(st.none() | st.floats(-1e6, 1e6), st.floats(0, 5), st.booleans())))
def test_time_goes_forward_whatever_the_timestamps_do(frames):
    timeline, now, times = Timeline(), 0.0, []
    for stamp, waited, is_new_connection in frames:
        now += waited
        if is_new_connection:
            timeline.restart()
        times.append(timeline.advance(stamp, Arrival(0, now), 2, None))
    steps = np.diff(times)
    assert (steps > 0).all()
    assert (steps <= np.array([waited for _, waited, _ in frames[1:]]) + 2.001).all()


def test_waits_grow_and_a_long_outage_is_logged_once(caplog):
    outage = Outage("cam")
    assert [outage.failed("refused") for _ in range(6)] == [0.25, 0.5, 1, 2, 2, 2]
    assert len(caplog.records) == 1


def test_a_file_can_pass_for_a_camera():
    source = {"uri": write_video("a.mp4", 10), "realtime": True, "loop": True, "overload": "block"}
    started = time.time()
    results = list(pipeline().stream(source, max_frames=25))
    assert time.time() - started >= 24 / 25
    assert [result.time for result in results] == pytest.approx(np.arange(25) / 25)
    clocks = [result.clock.timestamp() for result in results]
    assert np.diff(clocks) == pytest.approx(0.04, abs=1e-3)


def test_a_picture_can_loop():
    results = pipeline().stream({"uri": write_image("a.png"), "loop": True}, max_frames=3)
    assert [result.time for result in results] == pytest.approx([0, 1 / 30, 2 / 30])


def from_stdin(job, source, data, status=0):
    command = [*VXPIPE, "run", job, "-i", source, "-o", "frame=a.npy", "-o", "dot=a.jsonl"]
    done = subprocess.run(command, input=data, capture_output=True, timeout=120)
    assert done.returncode == status, done.stderr
    return done.stderr.decode()


@pytest.mark.slow
def test_raw_frames_on_stdin(job):
    pictures = np.array(noise(40))
    from_stdin(job, "stdin:64x48:bgr24", pictures[..., ::-1].tobytes())
    np.testing.assert_array_equal(np.load("a.npy"), pictures)
    assert "100 bytes into frame 40" in from_stdin(
        job, "stdin:64x48", pictures.tobytes() + bytes(100), 1
    )
    np.testing.assert_array_equal(np.load("a.npy"), pictures)


@pytest.mark.slow
def test_raw_yuv_of_an_odd_size_on_stdin(job):
    frame = av.VideoFrame.from_ndarray(quadrants(65, 33), "rgb24").reformat(format="yuv420p")
    planes = [np.frombuffer(p, np.uint8).reshape(p.height, -1)[:, : p.width] for p in frame.planes]
    from_stdin(job, "stdin:65x33:yuv420p", b"".join(plane.tobytes() for plane in planes) * 2)
    assert_quadrants(np.load("a.npy")[1])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a.ts", "a.mkv", "a.h264"])
def test_an_encoded_stream_on_stdin(job, name):
    from_stdin(job, "-", write_video(name, 30).read_bytes())
    assert [line["time"] for line in json_lines("a.jsonl")] == pytest.approx(np.arange(30) / 25)
    assert "cannot read stdin" in from_stdin(job, "-", b"junk" * 99, 1)


@pytest.mark.slow
@pytest.mark.parametrize("source", ["stdin:2x2", "-"])
def test_ctrl_c_works_while_stdin_is_silent(job, source):
    with running(job, "-i", source, "--listen", "0", stdin=subprocess.PIPE) as child:
        eventually(lambda: "preview at" in said())
        time.sleep(0.3)
        child.send_signal(signal.SIGINT)
        assert child.wait(PATIENCE) == 130


@pytest.mark.parametrize(
    ("platform", "device", "format", "address", "options"),
    [
        ("linux", "/dev/video1", "mjpeg", "/dev/video1", {"input_format": "mjpeg"}),
        ("win32", "@device_pnp", "yuyv", "video=@device_pnp", {"pixel_format": "yuyv422"}),
        ("darwin", "0x1420", "nv12", "1:none", {"pixel_format": "nv12"}),
    ],
)
def test_a_camera_is_opened_as_its_driver_wants(
    monkeypatch, platform, device, format, address, options
):
    """The driver is a stand-in that plays a file, and so is unplugged every five frames."""
    clip, real, calls = (
        write_video("a.mkv", 5, codec="mjpeg", pix_fmt="yuvj422p", full=True, space="ITU601"),
        av.open,
        [],
    )
    devices = [
        av.device.DeviceInfo("/dev/video0", "Built in", True, ["video"]),
        av.device.DeviceInfo("mic", "Microphone", False, ["audio"]),
        av.device.DeviceInfo(device, "Plugged in", False, ["video"]),
    ]
    monkeypatch.setattr(cameras, "sys", SimpleNamespace(platform=platform))
    monkeypatch.setattr(av.device, "enumerate_input_devices", lambda driver: devices)
    monkeypatch.setattr(av, "open", lambda *a, **k: calls.append((a, k)) or real(clip))
    source = {"uri": "camera:1", "size": [64, 32], "rate": 15, "format": format}
    *_, last = pipeline().stream(source, max_frames=7)
    assert_quadrants(last["out"].numpy("rgb"))
    (given, *_), keywords = calls[1]
    assert given == address
    wanted = {"video_size": "64x32", "framerate": "15"} | options
    assert keywords["container_options"].items() >= wanted.items()
    with pytest.raises(vx.InputError, match=r"camera:0 \(Built in\), camera:1 \(Plugged in\)"):
        pipeline().stream("camera:7")


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("camera:99", "there is no 'camera:99'"),
        ("rstp://127.0.0.1/a", "did you mean 'rtsp'"),
        ("rtsp://127.0.0.1:port/a", "a port that is not one"),
        ("rtsp:///a", "no host"),
        ("rtsp//me:hunter2@127.0.0.1/a", "^a source starts with rtsp//\n  fix: write rtsp://$"),
        ("stdin:640", "WIDTHxHEIGHT"),
        ("stdin:3x3:yuyv", "even width"),
        ("stdin:2x2:rbg", "did you mean"),
        ("stdin:99999x99999", "VXPIPE_MAX_PIXELS"),
        ({"uri": "rtsp://127.0.0.1/a", "loop": True}, "takes no option 'loop'"),
        ({"uri": "a.mp4", "overload": "drop"}, "latest"),
        ({"uri": "a.mp4", "fps": 0}, "above 0"),
        ({"uri": "a.mp4", "hwaccel": "magic"}, "no hardware decoder 'magic'"),
        ([{"uri": "a.mp4", "loop": True}] * 2, "2 streams are named 'a.mp4'"),
    ],
)
def test_mistakes_are_refused_before_anything_is_opened(source, words):
    write_video("a.mp4")
    with pytest.raises(vx.Error, match=words):
        pipeline().stream(source)


def test_hardware_decoding_works_or_says_that_it_does_not():
    source = {"uri": write_video("a.mp4", [quadrants(256, 256)] * 3), "hwaccel": "cuda"}
    try:
        *_, last = pipeline().stream(source)
    except vx.InputError as error:
        assert "hardware decoder" in error.message  # noqa: PT017
    else:
        assert last["out"].format == "nv12"  # which the software decoder never gives
        assert_quadrants(last["out"].numpy("rgb"))


def test_devices_are_not_taken_for_paths_beside_the_file():
    file = write("deep/job.yaml", "inputs: {frame: ['camera:0', 'stdin:2x2', '-']}\noutputs: frame")
    written = yaml.safe_load(vx.to_yaml(vx.load(file).graph))
    assert written["inputs"]["frame"] == ["camera:0", "stdin:2x2", "-"]
