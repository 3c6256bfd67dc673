import numpy as np
import pytest
from support import boxes, noise, photo

import vxpipe as vx
from vxpipe.data.paint import text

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


def painted(image, *results, **params):
    """Where drawing changed a picture."""
    drawn = vx.ops.draw(image, *results, labels=False, **params)
    return np.abs(drawn.numpy("rgb").astype(int) - image.numpy("rgb")).max(axis=2) > 12


@pytest.mark.parametrize("format", ["rgb", "nv12", "iyuv", "uyvy"])
@pytest.mark.parametrize("is_flipped", [False, True])
def test_masks_keypoints_and_polygons_land_on_their_pixels(format, is_flipped):
    image = vx.Image.from_numpy(np.full((121, 200, 3), 60, np.uint8)).convert(format)
    image = vx.ops.flip(image) if is_flipped else image
    mask = np.zeros((1, 121, 200), bool)
    mask[0, 31:60, 41:70] = True
    box = [21, 11, 151, 111]
    for extra, on, off in [
        ({"masks": mask}, (50, 45), (100, 45)),
        ({"keypoints": [[[80, 50, 0.9], [100, 70, 0.1]]]}, (80, 50), (100, 70)),
        ({"polygons": [[[21, 61], [81, 11], [151, 61], [81, 111]]]}, (51, 36), (21, 11)),
        ({"attributes": {"parts": [boxes([60, 60, 90, 90])]}}, (60, 70), (75, 75)),
    ]:
        changed = painted(image, boxes(box, **extra), thickness=2)[:, :: -1 if is_flipped else 1]
        assert (changed[on[::-1]], changed[off[::-1]]) == (True, False), extra.keys()


def test_coco_keypoints_are_joined():
    keypoints = np.zeros((1, 17, 3))
    keypoints[0, [5, 6, 16]] = [20, 50, 1], [80, 50, 1], [80, 90, 1]
    image = vx.Image.from_numpy(np.zeros((100, 100, 3), np.uint8))
    changed = painted(image, boxes([0, 0, 100, 100], keypoints=keypoints))
    assert (changed[50, 50], changed[70, 80]) == (True, False)


def test_maps_cover_what_is_known_and_not_background():
    image = vx.Image.from_numpy(np.full((200, 300, 3), 99, np.uint8)).convert("nv12")
    ids = np.repeat(np.uint8([[0, 3, 255]]), 100, axis=1).repeat(200, axis=0)
    assert painted(image, ids)[150, 50::100].tolist() == [False, True, False]
    depth = np.float32([[0, 9, np.nan]] * 2)
    assert painted(image, depth)[150, 50::100].tolist() == [True, True, False]
    with pytest.raises(vx.Error, match="height, width"):
        vx.ops.draw(image, np.zeros((1, 1000)))


def test_totals_show_their_line_or_zone_even_with_nothing_found():
    graph = vx.Graph()
    frame, tracks = graph.input("frame"), graph.input("tracks", vx.Detections)
    line = vx.ops.count_line(tracks, line=[[0, 0.25], [1, 0.25]]).totals
    zone = vx.ops.count_zone(tracks, zone=[0.5, 0.6, 0.9, 0.9]).totals
    graph.output("view", vx.ops.draw(frame, line, zone))
    view = vx.compile(graph)(np.zeros((400, 400, 3), np.uint8), boxes())["view"].numpy().any(axis=2)
    assert view[100].all()
    assert view[112, 200]  # the arrow points down
    assert not view[88, 196:202].any()
    assert view[300, 300]
    assert not view[300, 100]


@pytest.mark.parametrize("format", ["rgb", "u8", "nv12", "yuyv"])
@pytest.mark.parametrize("method", ["blur", "pixelate", "fill"])
def test_redaction_removes_the_detail_in_boxes_and_nothing_else(format, method):
    image = vx.Image.from_numpy(noise(1, 120, 90)[0]).convert(format)
    before = image.numpy("rgb").copy()
    rows = [[20, 10, 80, 70], [110, 84, 500, 500], [300, 300, 310, 310], [np.nan] * 4]
    hidden = vx.ops.redact(image, boxes(*rows), boxes(), method=method)
    after, is_outside = hidden.numpy("rgb"), np.ones((90, 120), bool)
    for x1, y1, x2, y2 in rows[:2]:
        is_outside[y1:y2, x1:x2] = False
        assert after[y1:y2, x1:x2].std() < 0.4 * before[y1:y2, x1:x2].std()
    assert hidden.format == format
    np.testing.assert_array_equal(after[is_outside], before[is_outside])
    np.testing.assert_array_equal(image.numpy("rgb"), before)
    wider = vx.ops.redact(image, boxes(rows[0]), method=method, margin=0.1).numpy("rgb")
    assert np.nonzero((wider != before).any(axis=(0, 2)))[0][[0, -1]].tolist() == [14, 85]
