"""Providers that come as libraries of their own: WebGPU, and those of Windows ML."""

from __future__ import annotations

import importlib
import logging
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from typing import Any

from vxpipe.inference.onnx_runtime import captured_output, plain_message, runtime
from vxpipe.inference.provider import PROVIDER_IDS, Provider

_log = logging.getLogger(__name__)


def plugin_devices(provider: Provider) -> list[Any]:
    """The devices that a plugin offers, the most fitting first."""
    offered = [device for device in _all_devices() if device.ep_name == provider.id]
    return sorted(offered, key=lambda device: _rank(device, provider.power))


def plugin_gpus(power: str) -> list[str]:
    """The plugins besides WebGPU that offer a GPU, the most fitting first."""
    gpus = [device for device in _all_devices() if device.device.type.name == "GPU"]
    names = (device.ep_name for device in sorted(gpus, key=lambda device: _rank(device, power)))
    return [name for name in dict.fromkeys(names) if name not in PROVIDER_IDS.values()]


def has_webgpu() -> bool:
    return find_spec("onnxruntime_ep_webgpu") is not None


def _rank(device: Any, power: str) -> tuple[bool, bool]:
    is_discrete = device.device.metadata.get("Discrete") == "1"
    return device.device.type.name == "CPU", is_discrete == (power == "low-power")


def _all_devices() -> list[Any]:
    _register_installed()
    return list(runtime().get_ep_devices())


@cache
def _register_installed() -> None:
    ort = runtime()
    known = {device.ep_name for device in ort.get_ep_devices()}  # the program's own doing
    for name, library in _libraries():
        try:
            with captured_output():
                if name not in known:
                    ort.register_execution_provider_library(name, library)
        except Exception as error:  # one broken plugin must not hide the others
            _log.warning("%s does not load: %s", name, plain_message(error))


def _libraries() -> Iterator[tuple[str, str]]:
    if has_webgpu():
        webgpu = importlib.import_module("onnxruntime_ep_webgpu")
        yield webgpu.get_ep_name(), webgpu.get_library_path()
    if find_spec("windowsml"):
        with importlib.import_module("windowsml").EpCatalog() as catalog:
            for offer in catalog.find_all_providers():
                # Readying one that is not present would download it, for minutes.
                if offer.ready_state.name != "NotPresent":
                    offer.ensure_ready()
                    yield offer.name, offer.library_path
