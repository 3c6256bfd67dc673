# Written by `make generated` from the op declarations.
# ruff: noqa: E501
# mypy: disable-error-code="overload-overlap"
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Literal, TypeAlias, TypedDict, Unpack, overload

from numpy.typing import ArrayLike, NDArray

from vxpipe import Classes, Detections, Image, Tensor, Value
from vxpipe.data.counts import Totals

_Provider: TypeAlias = str | Mapping[str, Any]

class _NodeKeys(TypedDict, total=False):
    provider: _Provider
    attrs: Mapping[str, Any]
    each: Value | Mapping[str, Any]
    when: Value
    every: int

def __getattr__(name: str) -> Any: ...  # the ops of plugins
@overload
def classify(
    image: Image | NDArray[Any],
    *,
    model: str | PathLike[str],
    k: int = 5,
    softmax: bool | Literal["auto"] = "auto",
    labels: Sequence[str] | Mapping[int, str] | str | PathLike[str] | None = None,
    output: str | None = None,
    size: Sequence[int] | int = ...,
    shortest_edge: int = ...,
    longest_edge: int = ...,
    multiple: int = ...,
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
    output: str | None = None,
    size: Sequence[int] | int = ...,
    shortest_edge: int = ...,
    longest_edge: int = ...,
    multiple: int = ...,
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
    **keys: Unpack[_NodeKeys],
) -> Value:
    """Classify an image, with the preprocessing and labels that come with the model.

    If neither the model nor the node says how to normalise, ImageNet's way is assumed, with a
    warning. The parameters from `size` on are those of `image_to_tensor`, and override the model's."""

@overload
def classify(
    image: Image | NDArray[Any],
    *,
    model: str | PathLike[str],
    k: int = 5,
    softmax: bool | Literal["auto"] = "auto",
    labels: Sequence[str] | Mapping[int, str] | str | PathLike[str] | None = None,
    output: str | None = None,
    size: Sequence[int] | int = ...,
    shortest_edge: int = ...,
    longest_edge: int = ...,
    multiple: int = ...,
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
    each: Detections | Mapping[str, Any],
    provider: _Provider = ...,
) -> Detections: ...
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

def count_line(
    tracks: Value,
    *,
    line: ArrayLike,
    directions: tuple[str, str] = ("in", "out"),
    anchor: Literal["center", "bottom", "top"] = "center",
    margin: float = 0.2,
    **keys: Unpack[_NodeKeys],
) -> Any:
    """Count tracks that cross a line, by direction and class.

    Look along the line from its first point. Crossing from your left to your right is the first of
    `directions`: on a line drawn from left to right, that is down. `draw` gives it an arrow."""

def count_zone(
    objects: Value,
    *,
    zone: ArrayLike,
    anchor: Literal["center", "bottom", "top"] = "center",
    margin: float = 0.2,
    max_age: float = 2.0,
    **keys: Unpack[_NodeKeys],
) -> Any:
    """Count what is inside a polygon and, with tracks, what enters, what leaves, and its stay.

    The output `objects` is the detections inside. Their attribute `dwell` is in seconds."""

@overload
def crop(image: Image | NDArray[Any], *, region: ArrayLike, provider: _Provider = ...) -> Image:
    """A part of an image, as a view. What a model finds in it is clipped to it."""

@overload
def crop(image: Value, *, region: ArrayLike, **keys: Unpack[_NodeKeys]) -> Value:
    """A part of an image, as a view. What a model finds in it is clipped to it."""

@overload
def crop(
    image: Image | NDArray[Any],
    *,
    region: ArrayLike,
    each: Detections | Mapping[str, Any],
    provider: _Provider = ...,
) -> Detections: ...
@overload
def decode_detections(
    *outputs: Tensor | NDArray[Any],
    model: str | PathLike[str],
    family: str | None = None,
    threshold: float | None = None,
    iou: float | None = None,
    agnostic: bool = False,
    classes: Sequence[str | int] | str | int | None = None,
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
    classes: Sequence[str | int] | str | int | None = None,
    max_detections: int = 300,
    labels: Sequence[str] | Mapping[int, str] | str | PathLike[str] | None = None,
    **keys: Unpack[_NodeKeys],
) -> Value:
    """The last step of `detect`: a detector's raw outputs as boxes in source pixels, best first.

    The parameters are those of `detect`."""

@overload
def depth(
    image: Image | NDArray[Any],
    *,
    model: str | PathLike[str],
    output: str | None = None,
    size: Sequence[int] | int = ...,
    shortest_edge: int = ...,
    longest_edge: int = ...,
    multiple: int = ...,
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
) -> Tensor:
    """Depth, or any other one number for each source pixel, as a `(height, width)` float32 tensor.

    The numbers are the model's own; NaN marks what it was not shown. Preprocessing is as for
    `classify`."""

@overload
def depth(
    image: Value,
    *,
    model: str | PathLike[str],
    output: str | None = None,
    size: Sequence[int] | int = ...,
    shortest_edge: int = ...,
    longest_edge: int = ...,
    multiple: int = ...,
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
    **keys: Unpack[_NodeKeys],
) -> Value:
    """Depth, or any other one number for each source pixel, as a `(height, width)` float32 tensor.

    The numbers are the model's own; NaN marks what it was not shown. Preprocessing is as for
    `classify`."""

@overload
def depth(
    image: Image | NDArray[Any],
    *,
    model: str | PathLike[str],
    output: str | None = None,
    size: Sequence[int] | int = ...,
    shortest_edge: int = ...,
    longest_edge: int = ...,
    multiple: int = ...,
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
    each: Detections | Mapping[str, Any],
    provider: _Provider = ...,
) -> Detections: ...
@overload
def detect(
    image: Image | NDArray[Any],
    *,
    model: str | PathLike[str],
    family: str | None = None,
    threshold: float | None = None,
    iou: float | None = None,
    agnostic: bool = False,
    classes: Sequence[str | int] | str | int | None = None,
    max_detections: int = 300,
    labels: Sequence[str] | Mapping[int, str] | str | PathLike[str] | None = None,
    region: ArrayLike | None = None,
    tile: Sequence[int] | int | None = None,
    overlap: float = 0.2,
    whole_frame: bool = False,
    size: Sequence[int] | int = ...,
    shortest_edge: int = ...,
    longest_edge: int = ...,
    multiple: int = ...,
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
    """Find objects, with their masks, keypoints or rotated boxes if the model gives those.

    Preprocessing and labels come with the model or its family. The parameters from `size` on are
    those of `image_to_tensor`, and override them."""

@overload
def detect(
    image: Value,
    *,
    model: str | PathLike[str],
    family: str | None = None,
    threshold: float | None = None,
    iou: float | None = None,
    agnostic: bool = False,
    classes: Sequence[str | int] | str | int | None = None,
    max_detections: int = 300,
    labels: Sequence[str] | Mapping[int, str] | str | PathLike[str] | None = None,
    region: ArrayLike | None = None,
    tile: Sequence[int] | int | None = None,
    overlap: float = 0.2,
    whole_frame: bool = False,
    size: Sequence[int] | int = ...,
    shortest_edge: int = ...,
    longest_edge: int = ...,
    multiple: int = ...,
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
    **keys: Unpack[_NodeKeys],
) -> Value:
    """Find objects, with their masks, keypoints or rotated boxes if the model gives those.

    Preprocessing and labels come with the model or its family. The parameters from `size` on are
    those of `image_to_tensor`, and override them."""

@overload
def detect(
    image: Image | NDArray[Any],
    *,
    model: str | PathLike[str],
    family: str | None = None,
    threshold: float | None = None,
    iou: float | None = None,
    agnostic: bool = False,
    classes: Sequence[str | int] | str | int | None = None,
    max_detections: int = 300,
    labels: Sequence[str] | Mapping[int, str] | str | PathLike[str] | None = None,
    region: ArrayLike | None = None,
    tile: Sequence[int] | int | None = None,
    overlap: float = 0.2,
    whole_frame: bool = False,
    size: Sequence[int] | int = ...,
    shortest_edge: int = ...,
    longest_edge: int = ...,
    multiple: int = ...,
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
    each: Detections | Mapping[str, Any],
    provider: _Provider = ...,
) -> Detections: ...
@overload
def draw(
    image: Image | NDArray[Any],
    *results: Detections | Classes | Totals | Tensor | str | float | NDArray[Any],
    scores: bool = True,
    labels: bool = True,
    color_by: Literal["class", "track"] = "class",
    font: str | PathLike[str] | None = None,
    font_size: int | None = None,
    thickness: int | None = None,
    provider: _Provider = ...,
) -> Image:
    """Draw results on a copy of an image. The copy keeps the image's format; grey becomes RGB.

    Results land in the right place on a resized, cropped or flipped image too."""

@overload
def draw(
    image: Value | Image | NDArray[Any],
    *results: Value | Detections | Classes | Totals | Tensor | str | float | NDArray[Any],
    scores: bool = True,
    labels: bool = True,
    color_by: Literal["class", "track"] = "class",
    font: str | PathLike[str] | None = None,
    font_size: int | None = None,
    thickness: int | None = None,
    **keys: Unpack[_NodeKeys],
) -> Value:
    """Draw results on a copy of an image. The copy keeps the image's format; grey becomes RGB.

    Results land in the right place on a resized, cropped or flipped image too."""

@overload
def draw(
    image: Image | NDArray[Any],
    *results: Detections | Classes | Totals | Tensor | str | float | NDArray[Any],
    scores: bool = True,
    labels: bool = True,
    color_by: Literal["class", "track"] = "class",
    font: str | PathLike[str] | None = None,
    font_size: int | None = None,
    thickness: int | None = None,
    each: Detections | Mapping[str, Any],
    provider: _Provider = ...,
) -> Detections: ...
@overload
def embed(
    image: Image | NDArray[Any],
    *,
    model: str | PathLike[str],
    output: str | None = None,
    pool: Literal["first", "mean"] = "first",
    normalize: bool = True,
    size: Sequence[int] | int = ...,
    shortest_edge: int = ...,
    longest_edge: int = ...,
    multiple: int = ...,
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
) -> Tensor:
    """An image's embedding, as a float32 vector. Preprocessing is as for `classify`."""

@overload
def embed(
    image: Value,
    *,
    model: str | PathLike[str],
    output: str | None = None,
    pool: Literal["first", "mean"] = "first",
    normalize: bool = True,
    size: Sequence[int] | int = ...,
    shortest_edge: int = ...,
    longest_edge: int = ...,
    multiple: int = ...,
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
    **keys: Unpack[_NodeKeys],
) -> Value:
    """An image's embedding, as a float32 vector. Preprocessing is as for `classify`."""

@overload
def embed(
    image: Image | NDArray[Any],
    *,
    model: str | PathLike[str],
    output: str | None = None,
    pool: Literal["first", "mean"] = "first",
    normalize: bool = True,
    size: Sequence[int] | int = ...,
    shortest_edge: int = ...,
    longest_edge: int = ...,
    multiple: int = ...,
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
    each: Detections | Mapping[str, Any],
    provider: _Provider = ...,
) -> Detections: ...
@overload
def flip(
    image: Image | NDArray[Any],
    *,
    axis: Literal["horizontal", "vertical", "both"] = "horizontal",
    provider: _Provider = ...,
) -> Image:
    """Mirror an image."""

@overload
def flip(
    image: Value,
    *,
    axis: Literal["horizontal", "vertical", "both"] = "horizontal",
    **keys: Unpack[_NodeKeys],
) -> Value:
    """Mirror an image."""

@overload
def flip(
    image: Image | NDArray[Any],
    *,
    axis: Literal["horizontal", "vertical", "both"] = "horizontal",
    each: Detections | Mapping[str, Any],
    provider: _Provider = ...,
) -> Detections: ...
@overload
def image_to_image(
    image: Image | NDArray[Any],
    *,
    model: str | PathLike[str],
    output: str | None = None,
    output_range: tuple[float, float] | None = None,
    size: Sequence[int] | int = ...,
    shortest_edge: int = ...,
    longest_edge: int = ...,
    multiple: int = ...,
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
) -> Image:
    """Run a model that makes a picture: super-resolution, denoising, style transfer.

    The result has the frame's size, times the factor by which the model enlarges its input. If
    nothing says how to normalise, a scale of 1/255 is assumed, with a warning."""

@overload
def image_to_image(
    image: Value,
    *,
    model: str | PathLike[str],
    output: str | None = None,
    output_range: tuple[float, float] | None = None,
    size: Sequence[int] | int = ...,
    shortest_edge: int = ...,
    longest_edge: int = ...,
    multiple: int = ...,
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
    **keys: Unpack[_NodeKeys],
) -> Value:
    """Run a model that makes a picture: super-resolution, denoising, style transfer.

    The result has the frame's size, times the factor by which the model enlarges its input. If
    nothing says how to normalise, a scale of 1/255 is assumed, with a warning."""

@overload
def image_to_image(
    image: Image | NDArray[Any],
    *,
    model: str | PathLike[str],
    output: str | None = None,
    output_range: tuple[float, float] | None = None,
    size: Sequence[int] | int = ...,
    shortest_edge: int = ...,
    longest_edge: int = ...,
    multiple: int = ...,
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
    each: Detections | Mapping[str, Any],
    provider: _Provider = ...,
) -> Detections: ...
@overload
def image_to_tensor(
    image: Image | NDArray[Any],
    *,
    size: Sequence[int] | int | None = None,
    shortest_edge: int | None = None,
    longest_edge: int | None = None,
    multiple: int = 1,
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
    shortest_edge: int | None = None,
    longest_edge: int | None = None,
    multiple: int = 1,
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
    **keys: Unpack[_NodeKeys],
) -> Value:
    """Sample an image into a model's input, as `(pixel * scale - mean) / std`.

    YUV planes are resized as they are, and only then converted, by the image's colour tags."""

@overload
def image_to_tensor(
    image: Image | NDArray[Any],
    *,
    size: Sequence[int] | int | None = None,
    shortest_edge: int | None = None,
    longest_edge: int | None = None,
    multiple: int = 1,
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
    each: Detections | Mapping[str, Any],
    provider: _Provider = ...,
) -> Detections: ...
def infer(
    *inputs: Value | Tensor | NDArray[Any] | Mapping[str, Value | Tensor | NDArray[Any]],
    model: str | PathLike[str],
    **named: Any,
) -> Any:
    """Run an ONNX model. The node's inputs and outputs are the model's, by order or by name.

    Inputs are cast within their kind (float32 to float16, say). A batch that a fixed-batch model
    does not take is split and padded. Outputs keep the first input's way back to the source frame."""

def motion(
    image: Value,
    *,
    threshold: float = 25,
    size: float = 0.02,
    linger: float = 0,
    **keys: Unpack[_NodeKeys],
) -> Value:
    """True when the picture has changed since it was last true, and on a stream's first frame.

    So a slow change adds up until it counts, and a result that `when` holds is never far out of
    date. It compares brightness only, on a grid 160 cells across. It is meant for fixed cameras."""

@overload
def pad(
    image: Image | NDArray[Any],
    *,
    left: int = 0,
    top: int = 0,
    right: int = 0,
    bottom: int = 0,
    fill: Sequence[float] | float = 0,
    provider: _Provider = ...,
) -> Image:
    """Put margins around an image."""

@overload
def pad(
    image: Value,
    *,
    left: int = 0,
    top: int = 0,
    right: int = 0,
    bottom: int = 0,
    fill: Sequence[float] | float = 0,
    **keys: Unpack[_NodeKeys],
) -> Value:
    """Put margins around an image."""

@overload
def pad(
    image: Image | NDArray[Any],
    *,
    left: int = 0,
    top: int = 0,
    right: int = 0,
    bottom: int = 0,
    fill: Sequence[float] | float = 0,
    each: Detections | Mapping[str, Any],
    provider: _Provider = ...,
) -> Detections: ...
@overload
def redact(
    image: Image | NDArray[Any],
    objects: Detections,
    *more: Detections,
    method: Literal["blur", "pixelate", "fill"] = "blur",
    blocks: int = 6,
    margin: float = 0,
    provider: _Provider = ...,
) -> Image:
    """Hide the boxes of detections, in a copy of an image.

    Each box is averaged down to a few blocks, whatever its size, so its detail is gone rather than
    smeared. What the detector misses stays visible, and so does what has moved out of a held box."""

@overload
def redact(
    image: Value | Image | NDArray[Any],
    objects: Value | Detections,
    *more: Value | Detections,
    method: Literal["blur", "pixelate", "fill"] = "blur",
    blocks: int = 6,
    margin: float = 0,
    **keys: Unpack[_NodeKeys],
) -> Value:
    """Hide the boxes of detections, in a copy of an image.

    Each box is averaged down to a few blocks, whatever its size, so its detail is gone rather than
    smeared. What the detector misses stays visible, and so does what has moved out of a held box."""

@overload
def redact(
    image: Image | NDArray[Any],
    objects: Detections,
    *more: Detections,
    method: Literal["blur", "pixelate", "fill"] = "blur",
    blocks: int = 6,
    margin: float = 0,
    each: Detections | Mapping[str, Any],
    provider: _Provider = ...,
) -> Detections: ...
@overload
def resize(
    image: Image | NDArray[Any],
    *,
    size: Sequence[int] | int | None = None,
    factor: float | None = None,
    interpolation: Literal["nearest", "bilinear", "bicubic", "area", "lanczos"] = "bilinear",
    provider: _Provider = ...,
) -> Image:
    """Stretch an image to a size, or by a factor, as OpenCV does."""

@overload
def resize(
    image: Value,
    *,
    size: Sequence[int] | int | None = None,
    factor: float | None = None,
    interpolation: Literal["nearest", "bilinear", "bicubic", "area", "lanczos"] = "bilinear",
    **keys: Unpack[_NodeKeys],
) -> Value:
    """Stretch an image to a size, or by a factor, as OpenCV does."""

@overload
def resize(
    image: Image | NDArray[Any],
    *,
    size: Sequence[int] | int | None = None,
    factor: float | None = None,
    interpolation: Literal["nearest", "bilinear", "bicubic", "area", "lanczos"] = "bilinear",
    each: Detections | Mapping[str, Any],
    provider: _Provider = ...,
) -> Detections: ...
@overload
def segment(
    image: Image | NDArray[Any],
    *,
    model: str | PathLike[str],
    labels: Sequence[str] | Mapping[int, str] | str | PathLike[str] | None = None,
    output: str | None = None,
    size: Sequence[int] | int = ...,
    shortest_edge: int = ...,
    longest_edge: int = ...,
    multiple: int = ...,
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
) -> Tensor:
    """Semantic segmentation: a class id for each source pixel, as a `(height, width)` tensor.

    The model gives scores for each class, class ids, or one map of the foreground, which becomes
    class 1. The result is uint8, or uint16 for many classes; its largest value marks what the model
    was not shown. For a mask of each object, use `detect`. Preprocessing is as for `classify`."""

@overload
def segment(
    image: Value,
    *,
    model: str | PathLike[str],
    labels: Sequence[str] | Mapping[int, str] | str | PathLike[str] | None = None,
    output: str | None = None,
    size: Sequence[int] | int = ...,
    shortest_edge: int = ...,
    longest_edge: int = ...,
    multiple: int = ...,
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
    **keys: Unpack[_NodeKeys],
) -> Value:
    """Semantic segmentation: a class id for each source pixel, as a `(height, width)` tensor.

    The model gives scores for each class, class ids, or one map of the foreground, which becomes
    class 1. The result is uint8, or uint16 for many classes; its largest value marks what the model
    was not shown. For a mask of each object, use `detect`. Preprocessing is as for `classify`."""

@overload
def segment(
    image: Image | NDArray[Any],
    *,
    model: str | PathLike[str],
    labels: Sequence[str] | Mapping[int, str] | str | PathLike[str] | None = None,
    output: str | None = None,
    size: Sequence[int] | int = ...,
    shortest_edge: int = ...,
    longest_edge: int = ...,
    multiple: int = ...,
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
    each: Detections | Mapping[str, Any],
    provider: _Provider = ...,
) -> Detections: ...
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
    **keys: Unpack[_NodeKeys],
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
    **keys: Unpack[_NodeKeys],
) -> Value:
    """The `k` best classes in a row of scores. Ties go to the lower class id."""

def track(
    objects: Value,
    *,
    min_hits: int = 2,
    max_age: float = 2.0,
    min_score: float = 0.25,
    **keys: Unpack[_NodeKeys],
) -> Value:
    """Give each object an id that stays with it: the same rows, with `track_ids` from 1 up.

    A row's id is -1 while its track is unconfirmed, and on a frame where it both scores poorly and
    fits its track poorly. Motion is modelled in seconds, so frames may be dropped, skipped or
    unevenly spaced. Objects are told apart by position, size and class only."""
