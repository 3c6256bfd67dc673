"""Pillow's filters for large planes, as one compiled loop that only ever mixes whole rows.

Rows are long and lie side by side, so the loop is all vector arithmetic. Columns are mixed by
running it again on the transpose, which by then is small.
"""

from __future__ import annotations

from functools import lru_cache

import cv2
import numpy as np

from vxpipe.data.arrays import Array
from vxpipe.ops.pointwise.machine_code import compiled
from vxpipe.ops.tensor.fit import Placement
from vxpipe.ops.tensor.taps import Interpolation, Taps, taps

LANES = 32

_MIX_ROWS = """\
define void @run(ptr noalias %source, i64 %stride, ptr noalias %target, i64 %height, i64 %width,
                 ptr noalias %indices, ptr noalias %weights, i64 %taps) nounwind {
entry:
  %last = sub i64 %width, LANES
  br label %row
row:
  %y = phi i64 [0, %entry], [%next_y, %row_done]
  %first_tap = mul i64 %y, %taps
  %end_tap = add i64 %first_tap, %taps
  %row_start = mul i64 %y, %width
  br label %block
block:
  %wanted = phi i64 [0, %row], [%next_x, %block_done]
  ; The last block overlaps the one before it, so that none is partial.
  %x = call i64 @llvm.smin.i64(i64 %wanted, i64 %last)
  br label %tap
tap:
  %t = phi i64 [%first_tap, %block], [%next_t, %tap]
  %sum = phi <LANES x float> [splat (float 0.5), %block], [%next_sum, %tap]
  %index_at = getelementptr i32, ptr %indices, i64 %t
  %index = load i32, ptr %index_at
  %wide_index = sext i32 %index to i64
  %down = mul i64 %wide_index, %stride
  %offset = add i64 %down, %x
  %bytes_at = getelementptr i8, ptr %source, i64 %offset
  %bytes = load <LANES x i8>, ptr %bytes_at, align 1
  %levels = uitofp <LANES x i8> %bytes to <LANES x float>
  %weight_at = getelementptr float, ptr %weights, i64 %t
  %weight = load float, ptr %weight_at
  %one = insertelement <LANES x float> poison, float %weight, i64 0
  %all = shufflevector <LANES x float> %one, <LANES x float> poison, <LANES x i32> zeroinitializer
  %product = fmul <LANES x float> %levels, %all
  %next_sum = fadd <LANES x float> %sum, %product
  %next_t = add i64 %t, 1
  %has_taps = icmp slt i64 %next_t, %end_tap
  br i1 %has_taps, label %tap, label %block_done
block_done:
  %whole = fptosi <LANES x float> %next_sum to <LANES x i32>
  %low = call <LANES x i32> @llvm.smax(<LANES x i32> %whole, <LANES x i32> zeroinitializer)
  %high = call <LANES x i32> @llvm.smin(<LANES x i32> %low, <LANES x i32> splat (i32 255))
  %made = trunc <LANES x i32> %high to <LANES x i8>
  %place = add i64 %row_start, %x
  %made_at = getelementptr i8, ptr %target, i64 %place
  store <LANES x i8> %made, ptr %made_at, align 1
  %next_x = add i64 %wanted, LANES
  %has_blocks = icmp slt i64 %next_x, %width
  br i1 %has_blocks, label %block, label %row_done
row_done:
  %next_y = add i64 %y, 1
  %has_rows = icmp slt i64 %next_y, %height
  br i1 %has_rows, label %row, label %done
done:
  ret void
}
""".replace("LANES", str(LANES))


def resize(
    plane: Array,
    extent: tuple[float, float],
    placement: Placement,
    interpolation: Interpolation,
    *,
    columns_first: bool,
) -> Array | None:
    """The placement's window of one plane; None if that is too narrow for the loop.

    Args:
        columns_first: As Pillow does it, which takes a larger transpose. Each pass rounds and
            clips, so on hard edges the order shows.
    """
    across, down, columns = _tables(plane.shape[:2], extent, placement, interpolation)
    if (
        min(columns.stop - columns.start, len(plane), len(across.indices), len(down.indices))
        < LANES
    ):
        return None
    if columns_first:
        narrow = cv2.transpose(_mix_rows(cv2.transpose(plane[:, columns]), across))
        return _mix_rows(narrow, down)
    low = cv2.transpose(_mix_rows(plane[:, columns], down))
    return cv2.transpose(_mix_rows(low, across))


@lru_cache(64)
def _tables(
    shape: tuple[int, int],
    extent: tuple[float, float],
    placement: Placement,
    interpolation: Interpolation,
) -> tuple[Taps, Taps, slice]:
    """Across, down, and the columns that are read. The first counts from the first of those."""
    window, scaled = placement.window, placement.scaled
    across, down = (
        taps(length, extent[axis], scaled[axis], np.arange(*window[axis::2]), interpolation, True)
        for axis, length in enumerate(shape[::-1])
    )
    first, last = int(across.indices.min()), int(across.indices.max())
    return Taps(across.indices - first, across.weights), down, slice(first, last + 1)


def _mix_rows(plane: Array, rows: Taps) -> Array:
    plane = plane if plane[0].flags.c_contiguous else np.ascontiguousarray(plane)
    (height, count), width = rows.indices.shape, plane[0].size
    made = np.empty((height, *plane.shape[1:]), np.uint8)
    images = plane.ctypes.data, plane.strides[0], made.ctypes.data, height, width
    compiled(_MIX_ROWS, 8)(*images, rows.indices.ctypes.data, rows.weights.ctypes.data, count)
    return made
