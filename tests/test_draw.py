import numpy as np
import pytest
from support import photo

import vxpipe as vx
from vxpipe.ops.drawing import text

BOX = vx.Detections(boxes=[[40, 60, 120, 100]], names=["thing"])


def black(width=160, height=120):
    return np.zeros((height, width, 3), np.uint8)


def labelled(name, image=None):
    classes = vx.Classes(class_ids=[0], scores=[1], names=[name])
    return vx.ops.draw(black() if image is None else image, classes, scores=False).numpy()


@pytest.mark.parametrize("format", ["rgb", "bgr", "rgbx", "iyuv", "nv12", "yuyv", "yuv4"])
def test_any_format_gets_the_same_picture_and_the_input_is_untouched(format):
    image = vx.Image.from_numpy(photo()[:121, :160]).convert(format, color_range="limited")
    before = [plane.copy() for plane in image.planes]
    drawn = vx.ops.draw(image, BOX, "note", thickness=4)
    assert drawn.format == format
    for plane, original in zip(image.planes, before, strict=True):
        np.testing.assert_array_equal(plane, original)
    reference = vx.ops.draw(image.numpy("rgb"), BOX, "note", thickness=4).numpy().astype(int)
    assert np.abs(drawn.numpy("rgb") - reference).mean() < 1
    np.testing.assert_allclose(drawn.numpy("rgb")[80, 41], reference[80, 41], atol=3)


def test_the_outline_is_on_the_box():
    ink = vx.ops.draw(black(), BOX, thickness=2).numpy().any(axis=2)
    assert np.flatnonzero(ink[80]).tolist() == [40, 41, 118, 119]
    assert np.flatnonzero(ink[60:, 117]).tolist() == [0, 1, 38, 39]


def test_source_boxes_land_on_a_letterboxed_image():
    small = vx.ops.tensor_to_image(
        vx.ops.image_to_tensor(black(), size=80, fit="letterbox", fill=0)
    )
    ink = vx.ops.draw(small, BOX, thickness=1).numpy().any(axis=2)
    assert np.flatnonzero(ink[55]).tolist() == [20, 59]


@pytest.mark.parametrize("pair", ["图片", "猫犬", "жя", "αβ", "고양", "ねこ", "שח", "कख", "éü"])
@pytest.mark.parametrize("has_system_fonts", [True, False])
def test_other_scripts_are_drawn_as_themselves(pair, has_system_fonts, monkeypatch, caplog):
    if not has_system_fonts:
        monkeypatch.setattr(text, "_SYSTEM_FONTS", ())
    text.text_mask.cache_clear()
    text._font_for.cache_clear()
    assert not np.array_equal(labelled(pair[0]), labelled(pair[1]))
    assert not caplog.records


def test_a_character_that_no_font_has_is_said(caplog):
    labelled("\U000f1234")
    assert "no font at hand" in caplog.text


def test_text_grows_with_the_image_but_stays_legible():
    def letter_height(width, height):
        return (labelled("H", black(width, height))[..., 0] > 128).any(axis=1).sum()

    assert letter_height(64, 48) >= 7
    assert letter_height(3840, 2160) >= 30


@pytest.mark.parametrize("size", [(1, 1), (3, 50), (51, 3), (33, 33)])
def test_boxes_and_labels_may_overflow(size):
    boxes = [[-9, -9, 1e9, 1e9], [0, 0, 0, 0], [np.nan] * 4, [900, 900, 950, 950]]
    found = vx.Detections(boxes=boxes, names=["long\nname " * 99])
    for format in ("u8", "iyuv"):
        drawn = vx.ops.draw(vx.Image.from_numpy(black(*size)).convert(format), found, 0.5)
        assert drawn.size == size
        assert drawn.numpy("rgb").any()
