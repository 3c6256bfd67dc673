# Written by `make generated` from the op declarations.
# ruff: noqa: E501
# mypy: disable-error-code="overload-overlap"
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Literal, TypeAlias, overload

from numpy.typing import ArrayLike, NDArray

from vxpipe import Classes, Detections, Image, Tensor, Value

_Provider: TypeAlias = str | Mapping[str, Any]

def __getattr__(name: str) -> Any: ...  # the ops of plugins
@overload
def classify(
    image: Image | NDArray[Any],
    *,
    model: str | PathLike[str],
    k: int = 5,
    softmax: bool | Literal["auto"] = "auto",
    labels: Sequence[str] | Mapping[int, str] | str | PathLike[str] | None = None,
    size: Sequence[int] | int = ...,
    fit: Literal["stretch", "letterbox", "pad", "crop"] = ...,
    crop_fraction: float = ...,
    crop_rounding: Literal["nearest", "down"] = ...,
    fill: Sequence[float] | float = ...,
    interpolation: Literal["nearest", "bilinear", "bicubic", "area", "lanczos"] = ...,
    antialias: bool = ...,
    order: Literal["rgb", "bgr", "gray"] = ...,
    layout: Literal["nchw", "nhwc"] = ...,
    dtype: Literal["float32", "float16", "uint8", "int8"] = ...,
    scale: float = ...,
    mean: Sequence[float] | float = ...,
    std: Sequence[float] | float = ...,
    provider: _Provider = ...,
) -> Classes:
    """Classify an image, with the preprocessing and labels that come with the model.

    If neither the model nor the node says how to normalise, ImageNet's way is assumed, with a
    warning. The parameters from `size` on are those of `image_to_tensor`, and override the model's."""

@overload
def classify(
    image: Value,
    *,
    model: str | PathLike[str],
    k: int = 5,
    softmax: bool | Literal["auto"] = "auto",
    labels: Sequence[str] | Mapping[int, str] | str | PathLike[str] | None = None,
    size: Sequence[int] | int = ...,
    fit: Literal["stretch", "letterbox", "pad", "crop"] = ...,
    crop_fraction: float = ...,
    crop_rounding: Literal["nearest", "down"] = ...,
    fill: Sequence[float] | float = ...,
    interpolation: Literal["nearest", "bilinear", "bicubic", "area", "lanczos"] = ...,
    antialias: bool = ...,
    order: Literal["rgb", "bgr", "gray"] = ...,
    layout: Literal["nchw", "nhwc"] = ...,
    dtype: Literal["float32", "float16", "uint8", "int8"] = ...,
    scale: float = ...,
    mean: Sequence[float] | float = ...,
    std: Sequence[float] | float = ...,
    provider: _Provider = ...,
    attrs: Mapping[str, Any] = ...,
) -> Value:
    """Classify an image, with the preprocessing and labels that come with the model.

    If neither the model nor the node says how to normalise, ImageNet's way is assumed, with a
    warning. The parameters from `size` on are those of `image_to_tensor`, and override the model's."""

def constant(
    *,
    value: ArrayLike | None = None,
    file: str | PathLike[str] | None = None,
    dtype: Literal[
        "bool",
        "uint8",
        "int8",
        "uint16",
        "int16",
        "uint32",
        "int32",
        "uint64",
        "int64",
        "float16",
        "float32",
        "float64",
    ]
    | None = None,
    provider: _Provider = ...,
) -> Any:
    """A fixed tensor, or a plain number."""

@overload
def decode_detections(
    *outputs: Tensor | NDArray[Any],
    model: str | PathLike[str],
    family: str | None = None,
    threshold: float | None = None,
    iou: float | None = None,
    agnostic: bool = False,
    max_detections: int = 300,
    labels: Sequence[str] | Mapping[int, str] | str | PathLike[str] | None = None,
    provider: _Provider = ...,
) -> Detections:
    """The last step of `detect`: a detector's raw outputs as boxes in source pixels, best first.

    The parameters are those of `detect`."""

@overload
def decode_detections(
    *outputs: Value | Tensor | NDArray[Any],
    model: str | PathLike[str],
    family: str | None = None,
    threshold: float | None = None,
    iou: float | None = None,
    agnostic: bool = False,
    max_detections: int = 300,
    labels: Sequence[str] | Mapping[int, str] | str | PathLike[str] | None = None,
    provider: _Provider = ...,
    attrs: Mapping[str, Any] = ...,
) -> Value:
    """The last step of `detect`: a detector's raw outputs as boxes in source pixels, best first.

    The parameters are those of `detect`."""

@overload
def detect(
    image: Image | NDArray[Any],
    *,
    model: str | PathLike[str],
    family: str | None = None,
    threshold: float | None = None,
    iou: float | None = None,
    agnostic: bool = False,
    max_detections: int = 300,
    labels: Sequence[str] | Mapping[int, str] | str | PathLike[str] | None = None,
    size: Sequence[int] | int = ...,
    fit: Literal["stretch", "letterbox", "pad", "crop"] = ...,
    crop_fraction: float = ...,
    crop_rounding: Literal["nearest", "down"] = ...,
    fill: Sequence[float] | float = ...,
    interpolation: Literal["nearest", "bilinear", "bicubic", "area", "lanczos"] = ...,
    antialias: bool = ...,
    order: Literal["rgb", "bgr", "gray"] = ...,
    layout: Literal["nchw", "nhwc"] = ...,
    dtype: Literal["float32", "float16", "uint8", "int8"] = ...,
    scale: float = ...,
    mean: Sequence[float] | float = ...,
    std: Sequence[float] | float = ...,
    provider: _Provider = ...,
) -> Detections:
    """Find objects, with the preprocessing and labels that come with the model or its family.

    The parameters from `size` on are those of `image_to_tensor`, and override the model's."""

@overload
def detect(
    image: Value,
    *,
    model: str | PathLike[str],
    family: str | None = None,
    threshold: float | None = None,
    iou: float | None = None,
    agnostic: bool = False,
    max_detections: int = 300,
    labels: Sequence[str] | Mapping[int, str] | str | PathLike[str] | None = None,
    size: Sequence[int] | int = ...,
    fit: Literal["stretch", "letterbox", "pad", "crop"] = ...,
    crop_fraction: float = ...,
    crop_rounding: Literal["nearest", "down"] = ...,
    fill: Sequence[float] | float = ...,
    interpolation: Literal["nearest", "bilinear", "bicubic", "area", "lanczos"] = ...,
    antialias: bool = ...,
    order: Literal["rgb", "bgr", "gray"] = ...,
    layout: Literal["nchw", "nhwc"] = ...,
    dtype: Literal["float32", "float16", "uint8", "int8"] = ...,
    scale: float = ...,
    mean: Sequence[float] | float = ...,
    std: Sequence[float] | float = ...,
    provider: _Provider = ...,
    attrs: Mapping[str, Any] = ...,
) -> Value:
    """Find objects, with the preprocessing and labels that come with the model or its family.

    The parameters from `size` on are those of `image_to_tensor`, and override the model's."""

@overload
def draw(
    image: Image | NDArray[Any],
    *results: Detections | Classes | str | float,
    scores: bool = True,
    font: str | PathLike[str] | None = None,
    font_size: int | None = None,
    thickness: int | None = None,
    provider: _Provider = ...,
) -> Image:
    """Draw results on a copy of an image. The copy keeps the image's format; grey becomes RGB."""

@overload
def draw(
    image: Value | Image | NDArray[Any],
    *results: Value | Detections | Classes | str | float,
    scores: bool = True,
    font: str | PathLike[str] | None = None,
    font_size: int | None = None,
    thickness: int | None = None,
    provider: _Provider = ...,
    attrs: Mapping[str, Any] = ...,
) -> Value:
    """Draw results on a copy of an image. The copy keeps the image's format; grey becomes RGB."""

@overload
def image_to_tensor(
    image: Image | NDArray[Any],
    *,
    size: Sequence[int] | int | None = None,
    fit: Literal["stretch", "letterbox", "pad", "crop"] = "stretch",
    crop_fraction: float = 1.0,
    crop_rounding: Literal["nearest", "down"] = "nearest",
    fill: Sequence[float] | float = 114,
    interpolation: Literal["nearest", "bilinear", "bicubic", "area", "lanczos"] = "bilinear",
    antialias: bool = False,
    order: Literal["rgb", "bgr", "gray"] = "rgb",
    layout: Literal["nchw", "nhwc"] = "nchw",
    dtype: Literal["float32", "float16", "uint8", "int8"] = "float32",
    scale: float = 1.0,
    mean: Sequence[float] | float = 0,
    std: Sequence[float] | float = 1,
    provider: _Provider = ...,
) -> Tensor:
    """Sample an image into a model's input, as `(pixel * scale - mean) / std`.

    YUV planes are resized as they are, and only then converted, by the image's colour tags."""

@overload
def image_to_tensor(
    image: Value,
    *,
    size: Sequence[int] | int | None = None,
    fit: Literal["stretch", "letterbox", "pad", "crop"] = "stretch",
    crop_fraction: float = 1.0,
    crop_rounding: Literal["nearest", "down"] = "nearest",
    fill: Sequence[float] | float = 114,
    interpolation: Literal["nearest", "bilinear", "bicubic", "area", "lanczos"] = "bilinear",
    antialias: bool = False,
    order: Literal["rgb", "bgr", "gray"] = "rgb",
    layout: Literal["nchw", "nhwc"] = "nchw",
    dtype: Literal["float32", "float16", "uint8", "int8"] = "float32",
    scale: float = 1.0,
    mean: Sequence[float] | float = 0,
    std: Sequence[float] | float = 1,
    provider: _Provider = ...,
    attrs: Mapping[str, Any] = ...,
) -> Value:
    """Sample an image into a model's input, as `(pixel * scale - mean) / std`.

    YUV planes are resized as they are, and only then converted, by the image's colour tags."""

def infer(
    *inputs: Value | Tensor | NDArray[Any] | Mapping[str, Value | Tensor | NDArray[Any]],
    model: str | PathLike[str],
    provider: _Provider = ...,
    attrs: Mapping[str, Any] = ...,
    **named: Value | Tensor | NDArray[Any],
) -> Any:
    """Run an ONNX model. The node's inputs and outputs are the model's, by order or by name.

    Inputs are cast within their kind (float32 to float16, say). A batch that a fixed-batch model
    does not take is split and padded. Outputs keep the first input's way back to the source frame."""

@overload
def tensor_to_image(
    tensor: Tensor | NDArray[Any],
    *,
    order: Literal["rgb", "bgr", "gray"] | None = None,
    layout: Literal["nchw", "nhwc"] | None = None,
    scale: float | None = None,
    mean: Sequence[float] | float | None = None,
    std: Sequence[float] | float | None = None,
    restore: bool = False,
    provider: _Provider = ...,
) -> Image:
    """Undo `image_to_tensor`: an rgb or u8 image of `(value * std + mean) / scale`, saturated.

    What is not given is taken from the `image_to_tensor` upstream, through a model too. Giving any
    of `scale`, `mean` and `std` sets the others to 1, 0 and 1."""

@overload
def tensor_to_image(
    tensor: Value,
    *,
    order: Literal["rgb", "bgr", "gray"] | None = None,
    layout: Literal["nchw", "nhwc"] | None = None,
    scale: float | None = None,
    mean: Sequence[float] | float | None = None,
    std: Sequence[float] | float | None = None,
    restore: bool = False,
    provider: _Provider = ...,
    attrs: Mapping[str, Any] = ...,
) -> Value:
    """Undo `image_to_tensor`: an rgb or u8 image of `(value * std + mean) / scale`, saturated.

    What is not given is taken from the `image_to_tensor` upstream, through a model too. Giving any
    of `scale`, `mean` and `std` sets the others to 1, 0 and 1."""

@overload
def top_k(
    scores: Tensor | NDArray[Any],
    *,
    k: int = 5,
    softmax: bool | Literal["auto"] = False,
    labels: Sequence[str] | Mapping[int, str] | str | PathLike[str] | None = None,
    provider: _Provider = ...,
) -> Classes:
    """The `k` best classes in a row of scores. Ties go to the lower class id."""

@overload
def top_k(
    scores: Value,
    *,
    k: int = 5,
    softmax: bool | Literal["auto"] = False,
    labels: Sequence[str] | Mapping[int, str] | str | PathLike[str] | None = None,
    provider: _Provider = ...,
    attrs: Mapping[str, Any] = ...,
) -> Value:
    """The `k` best classes in a row of scores. Ties go to the lower class id."""
