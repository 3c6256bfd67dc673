import cv2
import numpy as np
import pytest
from support import assert_quadrants, photo, quadrants, yuv_frame

import vxpipe as vx

YUV_FORMATS = ["nv12", "nv21", "iyuv", "yuv4", "yuyv", "uyvy"]


@pytest.mark.parametrize(
    ("format", "shape", "dtype", "planes"),
    [
        ("u8", (4, 6), "uint8", [(4, 6)]),
        ("s16", (4, 6), "int16", [(4, 6)]),
        ("u32", (4, 6), "uint32", [(4, 6)]),
        ("bgr", (4, 6, 3), "uint8", [(4, 6, 3)]),
        ("rgbx", (4, 6, 4), "uint8", [(4, 6, 4)]),
        ("yuyv", (4, 6, 2), "uint8", [(4, 6, 2)]),
        ("nv12", (6, 6), "uint8", [(4, 6), (2, 3, 2)]),
        ("iyuv", (6, 6), "uint8", [(4, 6), (2, 3), (2, 3)]),
        ("yuv4", (12, 6), "uint8", [(4, 6)] * 3),
    ],
)
def test_a_buffer_is_viewed_as_planes(format, shape, dtype, planes):
    buffer = np.arange(np.prod(shape), dtype=dtype).reshape(shape)
    image = vx.Image.from_numpy(buffer, format)
    assert image.size == (6, 4)
    assert [plane.shape for plane in image.planes] == planes
    assert all(np.shares_memory(plane, buffer) for plane in image.planes)
    np.testing.assert_array_equal(image.numpy(format), buffer)


@pytest.mark.parametrize(
    ("array", "format", "message"),
    [
        (np.zeros((4, 4, 3), np.float32), None, "expected uint8 pixels for rgb, got float32"),
        (np.zeros((3, 8, 8), np.uint8), None, "put channels last"),
        (np.zeros((4, 4), np.uint8), "rgb", r"expected rgb planes of shapes \[\(4, 4, 3\)\]"),
        (np.zeros((4, 4), np.uint8), "nv12", r"height \* 1.5"),
        (np.zeros((4, 4), np.uint8), "nv13", "did you mean 'nv"),
        (np.zeros((0, 4), np.uint8), "u8", "at least one row"),
        ([np.zeros((4, 4), np.uint8)] * 3, "iyuv", r"\(2, 2\), \(2, 2\)\], got"),
    ],
)
def test_wrong_arrays_are_explained(array, format, message):
    with pytest.raises(vx.Error, match=message):
        vx.Image.from_numpy(array, format)


@pytest.mark.parametrize(
    ("format", "code"),
    [
        ("nv12", cv2.COLOR_YUV2RGB_NV12),
        ("nv21", cv2.COLOR_YUV2RGB_NV21),
        ("iyuv", cv2.COLOR_YUV2RGB_I420),
        ("yuyv", cv2.COLOR_YUV2RGB_YUYV),
        ("uyvy", cv2.COLOR_YUV2RGB_UYVY),
    ],
)
def test_yuv_decodes_as_in_opencv(format, code):
    shape = (8, 12, 2) if format in ("yuyv", "uyvy") else (12, 12)
    buffer = np.random.default_rng(0).integers(16, 236, shape, np.uint8)
    image = vx.Image.from_numpy(buffer, format, color_space="bt601", color_range="limited")
    np.testing.assert_allclose(image.numpy("rgb").astype(int), cv2.cvtColor(buffer, code), atol=1)


@pytest.mark.parametrize("levels", ["limited", "full"])
@pytest.mark.parametrize(
    ("space", "ffmpeg"), [("bt601", "ITU601"), ("bt709", "ITU709"), ("bt2020", "BT2020")]
)
def test_yuv_encodes_as_in_ffmpeg(space, ffmpeg, levels):
    reference = yuv_frame(photo(), "yuv444p", ffmpeg, levels == "full")
    ours = vx.Image.from_numpy(photo()).convert("yuv4", color_space=space, color_range=levels)
    np.testing.assert_allclose(np.array(ours.planes, int), reference.to_ndarray(), atol=1)


@pytest.mark.parametrize("target", [*YUV_FORMATS, "bgr", "rgbx"])
@pytest.mark.parametrize("source", [*YUV_FORMATS, "bgr", "rgbx"])
def test_colours_survive_any_conversion(source, target):
    first = vx.Image.from_numpy(quadrants(22, 15)).convert(source, color_space="bt601")
    second = first.convert(target, color_space="bt709", color_range="limited")
    assert second.size == (22, 15)
    assert_quadrants(second.numpy("rgb"), tolerance=3)


def test_planes_are_never_passed_off_as_pixels():
    with pytest.raises(vx.Error, match=r"\.numpy\('rgb'\)"):
        vx.Image.from_numpy(np.zeros((6, 4), np.uint8), "nv12").numpy()


def test_a_conversion_sees_later_writes():
    image = vx.Image.from_numpy(np.zeros((2, 2), np.uint8))
    image.numpy("rgb")
    image.numpy()[...] = 9
    assert (image.numpy("rgb") == 9).all()


@pytest.mark.parametrize("kind", [vx.Image, vx.Tensor])
def test_numpy_and_dlpack_share_memory(kind):
    array = quadrants()[::2, ::2]
    for value in (kind.from_numpy(array), kind.from_dlpack(array)):
        for view in (value.numpy(), np.asarray(value), np.from_dlpack(value)):
            assert np.shares_memory(view, array)
            np.testing.assert_array_equal(view, array)
        assert not np.shares_memory(value.copy().numpy(), array)


def test_dims_are_the_shape_reversed():
    tensor = vx.Tensor.from_numpy(np.zeros((1, 3, 20, 30)))
    assert (tensor.shape, tensor.dims) == ((1, 3, 20, 30), (30, 20, 3, 1))
