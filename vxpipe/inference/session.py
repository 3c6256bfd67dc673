"""An ONNX Runtime session that runs on the provider it was given, or not at all."""

from __future__ import annotations

import hashlib
import threading
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from vxpipe.data.arrays import Array
from vxpipe.errors import ModelError, ProviderError
from vxpipe.inference import nvidia
from vxpipe.inference.cache import cache_folder
from vxpipe.inference.onnx_runtime import FATAL_ONLY, plain_message, runtime
from vxpipe.inference.work_queue import WorkQueue

T = TypeVar("T")

PROVIDER_IDS = {
    "cpu": "CPUExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "tensorrt": "TensorrtExecutionProvider",
    "directml": "DmlExecutionProvider",
}

_starting = threading.Lock()


@cache
def _directml_thread() -> WorkQueue:
    """Where everything that DirectML does in this process happens.

    It crashes when two threads use it, even on separate sessions and reportedly even under a lock.
    """
    return WorkQueue(1, "vxpipe-directml")


@dataclass(frozen=True)
class Provider:
    name: str
    device_id: int = 0
    options: tuple[tuple[str, str], ...] = ()

    def __str__(self) -> str:
        return f"{self.name}:{self.device_id}" if self.device_id else self.name


@dataclass(frozen=True)
class KnownShapes:
    """What verify knows of the sizes that a model leaves open."""

    inputs: tuple[tuple[str, tuple[int, ...]], ...] = ()
    """The shape of each input with open sizes, if all of them are known."""
    dimensions: tuple[tuple[str, int], ...] = ()
    """The size of each named dimension that is known."""


class Session:
    """Thread-safe. `threads` is the size of its own pool for work on the CPU."""

    def __init__(
        self, path: Path, provider: Provider, threads: int, shapes: KnownShapes | None = None
    ) -> None:
        self._path = path
        self._provider = provider
        self._held: list[Any] = []
        self._thread: WorkQueue | None = None
        if provider.name == "directml":
            with _starting:
                self._thread = _directml_thread()
            # The session is released on that thread too.
            weakref.finalize(self, self._thread.submit, self._held.clear).atexit = False
        self._in_turn(lambda: self._open(threads, shapes or KnownShapes()))

    def run(self, feeds: Mapping[str, Array]) -> list[Array]:
        """All outputs, in the model's order, in memory that no later run touches."""
        try:
            return self._in_turn(lambda: list(self._held[0].run(None, feeds)))
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise ModelError(
                f"{self._path.name} failed on {self._provider}: {plain_message(error)}"
            ) from error

    def _in_turn(self, work: Callable[[], T]) -> T:
        return work() if self._thread is None else self._thread.submit(work).result()

    def _open(self, threads: int, shapes: KnownShapes) -> None:
        ort, provider = runtime(), self._provider
        options = ort.SessionOptions()
        options.log_severity_level = FATAL_ONLY
        options.intra_op_num_threads = threads
        # Between runs, spinning threads would take cores from decoding and preprocessing.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        if provider.name == "directml":
            options.enable_mem_pattern = False
            options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL
            for name, size in shapes.dimensions:
                options.add_free_dimension_override_by_name(name, size)
        chain = _provider_chain(self._path, provider, shapes)
        try:
            session = ort.InferenceSession(
                str(self._path), options, providers=chain, enable_fallback=False
            )
        except Exception as error:
            raise ModelError(
                f"{self._path.name} does not load on {provider}: {plain_message(error)}"
            ) from error
        session.disable_fallback()
        # A provider whose libraries fail to load is dropped with nothing but a log line.
        if PROVIDER_IDS[provider.name] not in session.get_providers():
            raise ProviderError(
                f"ONNX Runtime would run {self._path.name} on the CPU instead of {provider}",
                "`vxpipe doctor` says why",
            )
        self._held.append(session)


def _provider_chain(
    path: Path, provider: Provider, shapes: KnownShapes
) -> list[tuple[str, dict[str, str]]]:
    """Providers in order of preference, with their options. The user's options win."""
    device = {"device_id": str(provider.device_id)}
    # The default search takes hundreds of milliseconds for every new input shape.
    cuda = device | {"cudnn_conv_algo_search": "HEURISTIC"}
    chain: dict[str, dict[str, str]] = {"cpu": {}}
    if provider.name == "tensorrt":
        chain = {
            "tensorrt": device | _tensorrt_options(path, provider, shapes),
            "cuda": cuda,
        } | chain
    elif provider.name != "cpu":
        chain = {provider.name: cuda if provider.name == "cuda" else device} | chain
    chain[provider.name] |= dict(provider.options)
    return [(PROVIDER_IDS[name], options) for name, options in chain.items()]


def _tensorrt_options(path: Path, provider: Provider, shapes: KnownShapes) -> dict[str, str]:
    # TensorRT reuses an engine whatever it was built for, so the folder's name must tell.
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    weights = [(p.name, p.stat().st_mtime_ns) for p in sorted(path.parent.glob(f"{path.name}?*"))]
    machine = runtime().__version__, nvidia.tensorrt_version(), nvidia.gpu_name(provider.device_id)
    digest.update(repr((weights, machine, provider.options, shapes.inputs)).encode())
    folder = cache_folder() / "tensorrt" / digest.hexdigest()[:24]
    folder.mkdir(parents=True, exist_ok=True)
    options = {
        "trt_engine_cache_enable": "True",
        "trt_engine_cache_path": str(folder),
        "trt_timing_cache_enable": "True",
        "trt_timing_cache_path": str(folder),
    }
    if shapes.inputs:
        profile = ",".join(f"{name}:{'x'.join(map(str, shape))}" for name, shape in shapes.inputs)
        options |= {f"trt_profile_{bound}_shapes": profile for bound in ("min", "opt", "max")}
    return options
