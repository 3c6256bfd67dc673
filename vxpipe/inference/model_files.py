"""Finds the file that a reference to a model means, and reads its header."""

import os
from functools import lru_cache
from pathlib import Path
from typing import Any

from vxpipe.errors import Mismatch, ModelError, show, suggest
from vxpipe.inference.model import MODEL_FORMS, Model, ModelPort, is_model_path
from vxpipe.inference.onnx_runtime import FATAL_ONLY, element_type, plain_message, runtime

_OTHER_FRAMEWORKS = (".pt", ".pth", ".safetensors", ".h5", ".tflite", ".pb", ".engine")


def open_model(reference: Any) -> Model:
    """The model at a path, `hf://owner/repo/file.onnx` or `zoo:NAME`."""
    if isinstance(reference, Model):
        return reference
    if not isinstance(reference, str | os.PathLike) or not os.fspath(reference):
        raise Mismatch(MODEL_FORMS, show(reference))
    path = _locate(os.fspath(reference))
    # The folder's time shows a config file coming or going.
    stamps = [p.stat().st_mtime_ns for p in (path, path.parent, *path.parent.glob("*config.json"))]
    return _read(path, tuple(stamps))


def _locate(reference: str) -> Path:
    if reference.startswith("zoo:"):
        from vxpipe.inference.zoo import zoo_model

        return zoo_model(reference.removeprefix("zoo:"))
    if reference.startswith("hf://"):
        from vxpipe.inference.hub import hub_model

        return hub_model(reference)
    if not is_model_path(reference):
        raise ModelError(
            f"model {show(reference)} is a URL that vxpipe does not fetch",
            "download it and give its path, or write hf://owner/repo/file.onnx",
        )
    # Not resolved: in the hub's cache a model is a link, and its neighbours lie beside the link.
    path = Path(os.path.abspath(os.path.expanduser(reference)))
    if not os.path.isfile(path):
        folder = path if os.path.isdir(path) else path.parent
        nearby = [file.name for file in folder.glob("*.onnx")]
        raise ModelError(
            f"there is no model file {show(str(path), 300)}",
            suggest(path.name, nearby, "ONNX files in that folder"),
        )
    return path


@lru_cache(32)
def _read(path: Path, stamps: tuple[int, ...]) -> Model:
    # A session that is never run reads the header much sooner than `import onnx` returns.
    ort = runtime()
    options = ort.SessionOptions()
    options.log_severity_level = FATAL_ONLY
    options.intra_op_num_threads = 1
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.disable_prepacking", "1")
    try:
        session = ort.InferenceSession(
            str(path), options, providers=["CPUExecutionProvider"], enable_fallback=False
        )
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        cause = plain_message(error).removeprefix(f"Load model from {path} failed:")
        raise ModelError(f"{path} does not load: {cause}", _loading_fix(path, cause)) from error
    return Model(
        path,
        tuple(map(_port, session.get_inputs())),
        tuple(map(_port, session.get_outputs())),
        dict(session.get_modelmeta().custom_metadata_map),
    )


def _port(declared: Any) -> ModelPort:
    # A scalar and a tensor of unknown rank both come as [].
    return ModelPort(declared.name, element_type(declared.type), tuple(declared.shape) or None)


def _loading_fix(path: Path, cause: str) -> str:
    if path.suffix in _OTHER_FRAMEWORKS:
        return "export the model to ONNX first"
    if "Protobuf parsing failed" in cause:
        return "the file is not ONNX, or is incomplete (a Git LFS pointer?); fetch it again"
    if "external" in cause.lower() or "No such file" in cause:
        return "keep the model's external data files beside it"
    return "export it for an older opset, or upgrade ONNX Runtime"
