"""Finds distributions that overwrite each other's files."""

from __future__ import annotations

from collections.abc import Sequence

RUNTIME_WHEELS = (
    "onnxruntime",
    "onnxruntime-gpu",
    "onnxruntime-directml",
    "onnxruntime-windowsml",
    "onnxruntime-openvino",
    "onnxruntime-qnn",
)
OPENCV_WHEELS = (
    "opencv-python",
    "opencv-python-headless",
    "opencv-contrib-python",
    "opencv-contrib-python-headless",
)


def installed(names: Sequence[str]) -> dict[str, str]:
    """The version of each of `names` that is installed."""
    from importlib.metadata import distributions

    return {name: found.version for name in names for found in distributions(name=name)}


def swap_command(remove: Sequence[str], install: str) -> str:
    """Removing one wheel breaks the others, so all of them go before one comes back."""
    removal = f"pip uninstall -y {' '.join(remove)} && " if remove else ""
    return f"{removal}pip install {install}"
