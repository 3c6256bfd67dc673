import numpy as np
import pytest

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
