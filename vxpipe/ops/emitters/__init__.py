"""Ops as ONNX. Only the compiler imports this, and only for a device or an export.

Each module gives some built-in ops their `emitter`. Other ops are emitted from their formula or
their lowering.
"""

from vxpipe.ops.emitters import detectors, grids, networks, per_pixel, stencils

__all__ = ["detectors", "grids", "networks", "per_pixel", "stencils"]
