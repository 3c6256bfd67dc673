"""Generated inputs for the vision functions."""

import numpy as np
from hypothesis import strategies as st

POLICIES = st.sampled_from(["saturate", "wrap"])
BORDERS = st.one_of(
    st.just({"border": "undefined"}),
    st.just({"border": "replicate"}),
    st.integers(0, 255).map(lambda value: {"border": "constant", "border_value": value}),
)
_SHAPES = [
    (1, 1),
    (1, 2),
    (4, 1),
    (1, 4),
    (2, 2),
    (3, 3),
    (1, 9),
    (7, 5),
    (16, 16),
    (21, 37),
    (70, 33),
]
_VIEWS = [np.s_[:, :], np.s_[::2, 1::3], np.s_[::-1, ::-1], np.s_[3:, 5:], np.s_[::-1, :]]


@st.composite
def pictures(draw, shapes=_SHAPES):
    """A maker of noise of one shape, with its extremes in it, often as a view with gaps."""
    (height, width), view = draw(st.sampled_from(shapes)), draw(st.sampled_from(_VIEWS))
    random = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))

    def make(dtype=np.uint8):
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        spare = (high - low) // 16
        levels = random.integers(low - spare, high + spare, (2 * height + 3, 3 * width + 5))
        return levels.clip(low, high).astype(dtype)[view][:height, :width]

    return make


def assert_near(got, expected, tolerance=0, wrong=0):
    got = np.asarray(got)
    assert got.shape == np.shape(expected)
    is_wrong = np.abs(got.astype(float) - expected) > tolerance
    assert is_wrong.sum() <= wrong * got.size, (
        got[is_wrong][:5],
        np.asarray(expected)[is_wrong][:5],
    )
