"""FFmpeg's real V4L2 code on a mock driver, and stand-ins for the other systems' drivers."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import av
import av.device
import numpy as np
import pytest
from servers import PATIENCE, eventually, program
from support import (
    assert_quadrants,
    cli,
    fault,
    in_background,
    line_count,
    pipeline,
    quadrants,
    running,
    said,
    write,
    write_video,
)

import vxpipe as vx
from vxpipe.media.live import cameras


@pytest.fixture
def webcam(tmp_path):
    """See v4l2_camera.c. The job's op is slow, so that frames are always in flight."""
    if sys.platform != "linux":
        pytest.skip("V4L2 is Linux's")
    library, device = tmp_path / "camera.so", tmp_path / "video"
    source = Path(__file__).with_name("v4l2_camera.c")
    subprocess.run([program("cc"), "-shared", "-fPIC", "-o", library, source], check=True)
    picture = av.VideoFrame.from_ndarray(quadrants(), "rgb24").to_ndarray(format="yuyv422")
    device.write_bytes(picture.tobytes().ljust(65536, b"\0") * 32)
    write(
        "slow.py",
        """
        import time
        import vxpipe as vx

        @vx.op
        def dawdle(image: vx.Image) -> int:
            time.sleep(0.05)
            return 0
        """,
    )
    job = f"""
        plugins: [slow.py]
        inputs: {{frame: {{uri: "camera:{device}", overload: block}}}}
        nodes: {{slow: {{op: dawdle, in: frame}}}}
        outputs: {{frame: a.npy, slow: a.jsonl}}
    """
    return SimpleNamespace(
        job=write("job.yaml", job),
        env=os.environ | {"LD_PRELOAD": str(library), "CAMERA": str(device)},
        unplugged=Path("video.unplugged"),
        events=Path("video.log").read_text,
    )


@pytest.mark.slow
def test_a_webcam_is_unplugged_plugged_in_again_and_stopped(webcam):
    with running(webcam.job, env=webcam.env) as child:

        def wait_for(is_done):
            eventually(lambda: child.poll() is not None or is_done())
            assert child.poll() is None, said()

        wait_for(lambda: line_count("a.jsonl") > 5)
        webcam.unplugged.touch()
        wait_for(lambda: "No such device" in said())
        before = webcam.events().count("F")
        webcam.unplugged.unlink()
        wait_for(lambda: line_count("a.jsonl") > before + 5)
        child.send_signal(signal.SIGINT)
        assert child.wait(PATIENCE) == 130
    assert webcam.events().replace("F", "") == "SOSO"
    for picture in np.load("a.npy"):
        assert_quadrants(picture)


@pytest.mark.slow
def test_a_webcam_is_closed_before_its_first_frame_is_read(webcam):
    with running(webcam.job, env=webcam.env | {"VXPIPE_MAX_PIXELS": "100"}) as child:
        eventually(lambda: "VXPIPE_MAX_PIXELS" in said())
        child.send_signal(signal.SIGINT)
        assert child.wait(PATIENCE) == 130
    assert "!" not in webcam.events()


@pytest.mark.slow
def test_a_driver_that_has_no_frame_yet_is_waited_for(webcam):
    """AVFoundation answers so between frames."""
    done = cli("run", webcam.job, "--max-frames", 20, env=webcam.env | {"CAMERA_POLLED": "1"})
    assert "trying again" not in done.stderr
    assert webcam.events().count("S") == 1
    refusals = [len(gap) for gap in webcam.events().split("F")]
    assert 0 < np.median(refusals) <= 20  # a busy loop asks hundreds of times a frame


@pytest.fixture
def mac(monkeypatch):
    """Its driver plays a file, and so loses the camera every five frames."""
    clip, real = write_video("a.mkv", 5), av.open
    state = SimpleNamespace(cameras=[], opened=[])

    def devices(driver=None):
        names = enumerate([*state.cameras, "Capture screen 0", "Capture screen 1"])
        return [av.device.DeviceInfo(str(n), name, False, ["video"]) for n, name in names]

    def open_device(address, *arguments, **settings):
        state.opened.append(devices()[int(address.removesuffix(":none"))].description)
        return real(clip)

    monkeypatch.setattr(cameras, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(av.device, "enumerate_input_devices", devices)
    monkeypatch.setattr(av, "open", open_device)
    return state


def test_a_macs_screen_is_no_camera(mac):
    with pytest.raises(vx.InputError, match="there is no 'camera:0'"):
        pipeline().stream("camera:0")
    mac.cameras = ["FaceTime", "USB"]
    with pytest.raises(vx.InputError, match=r"are camera:0 \(FaceTime\), camera:1 \(USB\)$"):
        pipeline().stream("camera:2")


def test_nor_does_it_take_the_place_of_a_camera_that_was_unplugged(mac):
    mac.cameras = ["FaceTime", "USB"]
    with pipeline() as pipe:
        results = pipe.stream("camera:1")
        mac.cameras = ["FaceTime"]
        seen = in_background(results)
        eventually(lambda: fault(pipe))
        assert not seen
        mac.cameras = ["USB", "FaceTime"]
        eventually(lambda: seen)
    assert set(mac.opened) == {"USB"}
