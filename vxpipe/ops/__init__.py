"""Every registered op by name: `vx.ops.detect(frame, model="m.onnx")`.

Editors and mypy read the signatures from `__init__.pyi`, which `make generated` writes.
"""

import importlib as _importlib
import keyword as _keyword

from vxpipe import errors as _errors
from vxpipe.graph import registry as _registry

_MODULES = (
    ".graph.cascade",
    ".graph.delay",
    ".graph.gating",
    ".graph.replication",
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
    "drawing.draw",
)
# Reading all their signatures takes a sixth of a second, which a plain detector need not wait for.
_RARER_MODULES = (
    "tasks.dense",
    "tasks.embedding",
    "vision.arithmetic",
    "vision.bilateral",
    "vision.colors",
    "vision.control",
    "vision.corners",
    "vision.edges",
    "vision.filters",
    "vision.framing",
    "vision.hog",
    "vision.levels",
    "vision.patterns",
    "vision.pyramids",
    "vision.statistics",
    "vision.tensors",
    "vision.warps",
    "analytics.tracking",
    "analytics.lines",
    "analytics.zones",
    "analytics.motion",
    "drawing.redaction",
)


def _import(modules: tuple[str, ...]) -> None:
    for module in modules:
        _importlib.import_module(f".{module}", __name__)


_registry.registry.on_first_use(lambda: _import(_MODULES))
_registry.registry.on_first_use(lambda: _import(_RARER_MODULES), is_rare=True)
_registry.registry.on_first_use(_registry.load_entry_points)


class _UnknownOp(_errors.Error, AttributeError):
    pass


def _op_name(attribute: str) -> str:
    return (
        attribute[:-1]
        if attribute[-1:] == "_" and _keyword.iskeyword(attribute[:-1])
        else attribute
    )


def __getattr__(name: str) -> object:
    if name.startswith("__"):
        raise AttributeError(name)
    try:
        return _registry.registry.get(_op_name(name))
    except _errors.Error as error:
        raise _UnknownOp(error.message, error.fix) from None


def __dir__() -> list[str]:
    return [name + "_" * _keyword.iskeyword(name) for name in _registry.registry.all()]
