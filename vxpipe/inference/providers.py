"""Execution providers: how users name them, and whether they really work here."""

from __future__ import annotations

import logging
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from vxpipe.errors import Error, Mismatch, ProviderError, show, suggest
from vxpipe.inference import nvidia
from vxpipe.inference.onnx_runtime import captured_output, plain_message, runtime
from vxpipe.inference.session import PROVIDER_IDS, Provider, Session
from vxpipe.inference.wheels import RUNTIME_WHEELS, installed, swap_command

PROVIDER_NAMES = ("auto", *PROVIDER_IDS)

# TensorRT is left out because it takes minutes to build an engine.
_AUTO_ORDER = ("cuda", "directml")
_WHEELS = {
    "cuda": '"onnxruntime-gpu[cuda,cudnn]"',
    "tensorrt": '"onnxruntime-gpu[cuda,cudnn]"',
    "directml": "onnxruntime-directml",
}
PROBE_MODEL = Path(__file__).with_name("probe.onnx")
"""One convolution: cuDNN loads lazily, so a session alone does not prove that CUDA works."""

_log = logging.getLogger(__name__)


def parse_provider(given: Any) -> Provider:
    """Read `cuda`, `cuda:1`, or `{name: cuda, device_id: 1, options: {...}}`."""
    keys = ("name", "device_id", "options")
    settings = given if isinstance(given, Mapping) else {"name": given}
    for key in settings:
        if key not in keys:
            raise Error(f"provider: unknown key {show(key)}", suggest(key, keys, "keys"))
    name, _, device = str(settings.get("name")).lower().partition(":")
    if name not in PROVIDER_NAMES:
        raise Mismatch(
            f"one of {', '.join(PROVIDER_NAMES)}",
            show(settings.get("name")),
            suggest(name.removesuffix("executionprovider"), PROVIDER_NAMES, "providers"),
            about="provider",
        )
    options = settings.get("options") or {}
    if not isinstance(options, Mapping):
        raise Mismatch("a mapping of options", show(options), about="provider")
    device = str(settings.get("device_id", device or options.get("device_id", 0)))
    if not device.isdecimal():
        raise Mismatch("a device number", show(device), f"write {name}:0", about="provider")
    if name == "auto" and (options or int(device)):
        raise Error("provider: auto takes no device or options", "name the provider they are for")
    if name == "cpu" and int(device):
        raise Error("provider: cpu has no devices to choose from", "write just cpu")
    return Provider(name, int(device), tuple((str(k), str(v)) for k, v in options.items()))


def resolve_provider(wanted: Provider) -> Provider:
    """The provider to use for `wanted`. Only `auto` may come out as something else."""
    if wanted.name != "auto":
        if wanted != Provider("cpu") and (failure := try_provider(wanted)):
            raise ProviderError(f"provider {wanted} does not work: {failure.cause}", failure.fix)
        return wanted
    passed_over = []
    for name in _AUTO_ORDER:
        if PROVIDER_IDS[name] in runtime().get_available_providers():
            failure = try_provider(Provider(name))
            if failure is None:
                _log.info("provider auto chose %s", name)
                return Provider(name)
            passed_over.append((name, failure))
    reasons = "; ".join(f"{name}: {failure.cause}" for name, failure in passed_over)
    # With a GPU in the machine the CPU is a surprise, so it is said even where nobody asks.
    level = logging.WARNING if any(f.has_device for _, f in passed_over) else logging.INFO
    _log.log(level, "provider auto chose cpu (%s)", reasons or "no GPU provider is installed")
    return Provider("cpu")


@dataclass(frozen=True)
class Failure:
    cause: str
    fix: str
    has_device: bool = False


@cache
def try_provider(provider: Provider) -> Failure | None:
    """Run a tiny model on `provider`, and say why if that fails."""
    if PROVIDER_IDS[provider.name] not in runtime().get_available_providers():
        return _not_built_in(provider.name)
    with captured_output() as logged:
        try:
            if provider.name in ("cuda", "tensorrt"):
                runtime().preload_dlls()
            Session(PROBE_MODEL, provider, 1).run({"x": np.ones((1, 1, 4, 4), np.float32)})
        except Exception as error:
            raised = plain_message(error.__cause__ or "")
        else:
            return None
    return _explain(provider, raised or next(iter(logged), "ONNX Runtime fell back to the CPU"))


def _not_built_in(name: str) -> Failure:
    if sys.platform == "darwin" or (name == "directml" and sys.platform != "win32"):
        return Failure(f"{name} does not exist on this operating system", "use provider auto")
    wheels = list(installed(RUNTIME_WHEELS))
    cause = f"the installed {' and '.join(wheels) or 'ONNX Runtime'} "
    cause += "overwrite each other" if len(wheels) > 1 else "is built without it"
    return Failure(cause, swap_command(wheels, _WHEELS[name]))


def _explain(provider: Provider, cause: str) -> Failure:
    if provider.name == "cpu":
        return Failure(cause, "check the provider's options")
    if provider.name == "directml":
        return Failure(cause, "it needs a DirectX 12 driver; check the device number too", True)
    if not nvidia.has_driver():
        return Failure(
            "no NVIDIA driver was found",
            "install the driver (in Docker, pass --gpus all), or use provider cpu",
        )
    cause = cause.rpartition("with error: ")[2]
    fix = f"pip install {_WHEELS['cuda']}, and check the device number and options"
    if provider.name == "tensorrt":
        fix = f"put TensorRT's libraries on the library path; for CUDA's, {fix}"
    return Failure(cause, fix, True)
