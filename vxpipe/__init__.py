"""Vision pipelines as verified graphs: video in, ONNX models in the middle, answers out.

The names below are the public interface. Submodules are not.
"""

import os as _os

from vxpipe import ops
from vxpipe.api import compile, load, to_yaml
from vxpipe.data.detections import Detections
from vxpipe.data.features import Distribution, Keypoints, Lines
from vxpipe.data.geometry import Geometry
from vxpipe.data.image import Image
from vxpipe.data.predictions import Classes
from vxpipe.data.pyramid import Pyramid
from vxpipe.data.tensor import Tensor
from vxpipe.data.types import ImageType, TensorType, ValueType
from vxpipe.errors import (
    Abandon,
    Error,
    GraphError,
    InputError,
    MapError,
    Mismatch,
    ModelError,
    NodeError,
    OutputError,
    ProviderError,
)
from vxpipe.graph.graph import Graph, Node
from vxpipe.graph.op import Op, call, get_op, list_ops, op
from vxpipe.graph.value import Value
from vxpipe.ops.tasks.families.family import Candidates, Family, family
from vxpipe.runtime.pipeline import Pipeline
from vxpipe.runtime.result import Report, Result

__version__ = "0.1.0"

__all__ = [
    "Abandon",
    "Candidates",
    "Classes",
    "Detections",
    "Distribution",
    "Error",
    "Family",
    "Geometry",
    "Graph",
    "GraphError",
    "Image",
    "ImageType",
    "InputError",
    "Keypoints",
    "Lines",
    "MapError",
    "Mismatch",
    "ModelError",
    "Node",
    "NodeError",
    "Op",
    "OutputError",
    "Pipeline",
    "ProviderError",
    "Pyramid",
    "Report",
    "Result",
    "Tensor",
    "TensorType",
    "Value",
    "ValueType",
    "call",
    "compile",
    "family",
    "get_op",
    "list_ops",
    "load",
    "op",
    "ops",
    "to_yaml",
]

# Both libraries read these as they are imported, which the program may do before we need them.
_os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
_os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
