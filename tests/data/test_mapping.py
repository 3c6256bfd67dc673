import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vxpipe as vx


@pytest.fixture(params=[vx.Image, vx.Tensor])
def value(request):
    return request.param.from_numpy(np.zeros((8, 8), np.uint8))


@pytest.mark.parametrize("access", ["write", "read_write"])
def test_writes_reach_the_object_until_it_is_unmapped(value, access):
    with value.map(access) as view:
        view[...] = 7
        assert (value.numpy() == 7).all()
    with pytest.raises(ValueError, match="read-only"):
        view[...] = 1
    assert value.numpy().flags.writeable


def test_a_read_map_refuses_writes(value):
    with value.map("read") as view, pytest.raises(ValueError, match="read-only"):
        view[0, 0] = 1


def test_unmap_takes_each_view_once(value):
    view = value.map("write")
    value.unmap(view)
    with pytest.raises(vx.MapError, match="not an open map"):
        value.unmap(view)


def test_an_exception_unmaps(value):
    with pytest.raises(KeyError), value.map("write"):
        raise KeyError
    with value.map("write") as view:
        assert view.flags.writeable


def test_results_computed_from_a_view_are_plain(value):
    with value.map("read") as view:
        assert type(view + 1) is np.ndarray
        assert np.isscalar(view.sum())


spans = st.lists(st.integers(0, 8), min_size=2, max_size=2, unique=True).map(sorted)
patches = st.tuples(spans, spans).map(lambda xy: (xy[0][0], xy[1][0], xy[0][1], xy[1][1]))
accesses = st.sampled_from(["read", "write", "read_write"])


@given(patches, accesses, patches, accesses)
def test_maps_conflict_exactly_when_they_overlap_and_one_writes(a, first, b, second):
    image = vx.Image.from_numpy(np.zeros((8, 8, 3), np.uint8))
    overlap = a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]
    image.map(first, a)
    if overlap and (first, second) != ("read", "read"):
        with pytest.raises(vx.MapError, match="overlaps"):
            image.map(second, b)
    else:
        assert image.map(second, b).shape == (b[3] - b[1], b[2] - b[0], 3)


def test_a_patch_of_chroma_is_given_in_pixels():
    image = vx.Image.from_numpy(np.zeros((12, 8), np.uint8), "nv12")
    with image.map("write", (2, 4, 6, 8), plane=1) as view, image.map("write"):
        view[...] = 1
    assert np.argwhere(image.planes[1][..., 0]).tolist() == [[2, 1], [2, 2], [3, 1], [3, 2]]


def test_a_single_element_is_still_a_view():
    tensor = vx.Tensor.from_numpy(np.zeros((2, 2)))
    with tensor.map("write", (1, 0)) as view:
        view[...] = 5
    assert tensor.numpy().tolist() == [[0, 0], [5, 0]]


def test_patches_that_cannot_be_views_are_refused():
    with pytest.raises(vx.MapError, match="integers and slices"):
        vx.Tensor.from_numpy(np.zeros(4)).map("write", [0, 2])
    with pytest.raises(vx.MapError, match="inside 4x4"):
        vx.Image.from_numpy(np.zeros((4, 4), np.uint8)).map("read", np.array([0, 0, 5, 4]))
    with pytest.raises(vx.MapError, match="whole numbers"):
        vx.Image.from_numpy(np.zeros((4, 4), np.uint8)).map("read", (0, 0, 1.5, 2))


def test_an_op_does_not_read_what_is_being_written():
    image = vx.Image.from_numpy(np.zeros((4, 4), np.uint8))
    with image.map("write"), pytest.raises(vx.MapError, match="mapped for writing"):
        vx.ops.image_to_tensor(image)
