"""What NVIDIA's own libraries say about this machine."""

from __future__ import annotations

import ctypes
import sys


def has_driver() -> bool:
    return _driver() is not None


def gpu_name(device_id: int) -> str:
    driver = _driver()
    device, name = ctypes.c_int(), ctypes.create_string_buffer(256)
    if driver and driver.cuInit(0) == 0 == driver.cuDeviceGet(ctypes.byref(device), device_id):
        driver.cuDeviceGetName(name, len(name), device)
    return name.value.decode()


def tensorrt_version() -> int:
    """0 if TensorRT is not installed."""
    library = _load("nvinfer_10.dll" if sys.platform == "win32" else "libnvinfer.so.10")
    return int(library.getInferLibVersion()) if library else 0


def _driver() -> ctypes.CDLL | None:
    return _load("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")


def _load(name: str) -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL(name)
    except OSError:
        return None
