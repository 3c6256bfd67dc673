import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask as coco

import vxpipe as vx


def test_nothing_found_is_zero_rows():
    for empty in (vx.Detections(), vx.Detections(boxes=[], scores=[], class_ids=[])):
        assert (len(empty), empty.boxes.shape, empty.to_list()) == (0, (0, 4), [])


def test_a_mask_filters_every_column():
    found = vx.Detections(
        boxes=[[0, 0, 1, 1], [10.5, 20, 99, 180.2]],
        scores=[0.1, 0.9],
        class_ids=[5, 1],
        track_ids=[7, 8],
        names=["cat", "dog"],
    )
    assert found.labels == [None, "dog"]
    assert found[found.scores > 0.5].to_list() == [
        {"box": [10.5, 20, 99, 180.2], "score": 0.9, "class_id": 1, "label": "dog", "track_id": 8}
    ]
    assert [one.track_ids.tolist() for one in found] == [[7], [8]]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"boxes": np.zeros((2, 5))}, r"boxes: expected shape \(N, 4\), got \(2, 5\)"),
        ({"boxes": np.zeros((2, 4)), "scores": [1]}, r"scores: expected shape \(2,\), got \(1,\)"),
        ({"boxes": np.zeros((1, 4)), "class_ids": ["cat"]}, "class_ids: expected an array"),
    ],
)
def test_columns_must_line_up(columns, message):
    with pytest.raises(vx.Error, match=message):
        vx.Detections(**columns)


def test_names_may_be_a_mapping_but_not_one_word():
    assert vx.Classes(class_ids=[2, 1], scores=[1, 0], names={2: "dog"}).labels == ["dog", "1"]
    with pytest.raises(vx.Error, match="a list of class names"):
        vx.Detections(names="cat")


@given(
    st.integers(0, 2**32 - 1),
    st.integers(1, 70),
    st.integers(1, 70),
    st.sampled_from([0, 0.1, 0.99, 1]),
)
def test_masks_are_written_as_pycocotools_writes_them(seed, width, height, density):
    masks = np.random.default_rng(seed).random((2, height, width)) < density
    masks[1, : height // 2] = masks[1, :, : width // 3] = False
    found = vx.Detections(boxes=np.zeros((2, 4)), masks=masks)
    for row, mask in zip(found.to_list(), masks, strict=True):
        expected = coco.encode(np.asfortranarray(mask))
        assert row["mask"] == {"size": expected["size"], "counts": expected["counts"].decode()}
    np.testing.assert_array_equal(found[::-1].masks, masks[::-1])
    assert found.masks.areas.tolist() == masks.sum(axis=(1, 2)).tolist()


def test_extras_follow_their_rows_and_are_checked():
    extras = {"keypoints": np.arange(6).reshape(2, 1, 3), "polygons": np.ones((2, 3, 2))}
    found = vx.Detections(boxes=np.zeros((2, 4)), attributes={"tag": ["a", "b"]}, **extras)
    (row,) = found[found.keypoints[:, 0, 0] > 0].to_list()
    assert (row["keypoints"], row["attributes"]) == ([[3, 4, 5]], {"tag": "b"})
    assert row["polygon"] == [[1, 1]] * 3
    for name, value in (
        extras | {"masks": np.ones((2, 3, 3), bool), "attributes": {"a": []}}
    ).items():
        with pytest.raises(vx.Mismatch):
            vx.Detections(boxes=np.zeros((1, 4)), **{name: value})
