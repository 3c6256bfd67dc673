"""Every registered op by name: `vx.ops.detect(frame, model="m.onnx")`.

Editors and mypy read the signatures from `__init__.pyi`, which `make generated` writes.
"""

import importlib as _importlib

from vxpipe import errors as _errors
from vxpipe.graph import registry as _registry

_MODULES = (
    "tensor.constants",
    "tensor.tunnel",
    "tensor.inference",
    "tasks.classification",
    "tasks.detection",
    "tasks.families.ultralytics",
    "tasks.families.ultralytics_rtdetr",
    "tasks.families.yolov5",
    "tasks.families.yolox",
    "tasks.families.yolov2",
    "tasks.families.detr",
    "tasks.families.ssd",
    "tasks.families.yunet",
    "tasks.dense",
    "tasks.embedding",
    "vision.framing",
    "analytics.tracking",
    "analytics.lines",
    "analytics.zones",
    "analytics.motion",
    "drawing.draw",
    "drawing.redaction",
)


def _import_built_in() -> None:
    for module in _MODULES:
        _importlib.import_module(f"{__name__}.{module}")


_registry.registry.on_first_use(_import_built_in)
_registry.registry.on_first_use(_registry.load_entry_points)


class _UnknownOp(_errors.Error, AttributeError):
    pass


def __getattr__(name: str) -> object:
    if name.startswith("__"):
        raise AttributeError(name)
    try:
        return _registry.registry.get(name)
    except _errors.Error as error:
        raise _UnknownOp(error.message, error.fix) from None


def __dir__() -> list[str]:
    return list(_registry.registry.all())
