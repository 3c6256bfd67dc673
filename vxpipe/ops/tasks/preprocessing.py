"""Settles a task's preprocessing: the node's word, then the model's, then the task's default."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypedDict

from vxpipe.data.tensor import Layout, Order
from vxpipe.errors import Mismatch
from vxpipe.inference.model import Model, PictureAxes, picture_axes
from vxpipe.inference.preprocessing import model_preprocessing
from vxpipe.ops.parameter_types import PerChannel, Size
from vxpipe.ops.tensor.fitting import CropRounding, Fit
from vxpipe.ops.tensor.sampling import Interpolation
from vxpipe.ops.tensor.tunnel import CropFraction, PixelDType

_NORMALISATION = ("scale", "mean", "std")


class Preprocessing(TypedDict, total=False):
    """The parameters of `image_to_tensor`, each replacing what the model asks for."""

    size: Size
    fit: Fit
    crop_fraction: CropFraction
    crop_rounding: CropRounding
    fill: PerChannel
    interpolation: Interpolation
    antialias: bool
    order: Order
    layout: Layout
    dtype: PixelDType
    scale: float
    mean: PerChannel
    std: PerChannel


def image_input(model: Model) -> PictureAxes:
    """The axes of a model's one input, which must take pictures."""
    axes = None
    if len(model.inputs) == 1:
        axes = picture_axes(model.inputs[0].shape or (None,) * 4)
    if axes is None:
        raise Mismatch(
            "a model with one input, for pictures of 1 or 3 channels",
            ", ".join(f"'{port.name}' {port}" for port in model.inputs) or "no input",
            "feed this one through image_to_tensor and infer nodes",
            about="model",
        )
    return axes


def takes_integers(model: Model) -> bool:
    """Such a model normalises its input itself."""
    return model.inputs[0].dtype in ("uint8", "int8")


def settle(model: Model, defaults: Mapping[str, Any], given: Preprocessing) -> dict[str, Any]:
    """The parameters for the `image_to_tensor` in front of `model`."""
    axes = image_input(model)
    settings = {**defaults, **model_preprocessing(model), "layout": axes.layout}
    if takes_integers(model):
        settings = {key: value for key, value in settings.items() if key not in _NORMALISATION}
    if model.inputs[0].dtype == "int8":
        settings["mean"] = 128  # the only way that all 256 levels fit
    if model.inputs[0].dtype in ("float16", "uint8", "int8"):
        settings["dtype"] = model.inputs[0].dtype
    if axes.channels == 1:
        settings["order"] = "gray"
    if axes.width and axes.height:
        settings["size"] = axes.width, axes.height
    if given.get("fit", settings.get("fit")) != settings.get("fit"):
        settings.pop("crop_fraction", None)  # it belonged to the fit that is being replaced
    settings |= given
    if "size" not in settings:
        raise Mismatch(
            f"a size, because {model.name} takes any and names none",
            "none",
            "add the size it was trained at, as in `size: [224, 224]`",
            about="size",
        )
    return settings
