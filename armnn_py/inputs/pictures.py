"""Fitting a picture to an input: its size, its layout and its normalisation."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np

from armnn_py.errors import InputError
from armnn_py.graph import Array, Network, TensorInfo
from armnn_py.graph.quantized import stored_values
from armnn_py.inputs.metadata import carried
from armnn_py.inputs.shapes import CHANNELS, OptionError

if TYPE_CHECKING:
    from PIL.Image import Image

Fit: TypeAlias = Literal["stretch", "crop", "pad"]

_SIDE_STEP = 32  # An open side becomes a multiple of this, which networks that halve it five times need.
_FEWEST_SHADES = 144  # Of 256. Half are lost where negative values meet a zero point of 0.


@dataclass(frozen=True, slots=True)
class PictureOptions:
    mean: str | None = None
    """One number, or one for each channel with commas between, in pixel values of 0 to 255. So is `std`."""
    std: str | None = None
    bgr: bool = False
    fit: Fit = "stretch"


@dataclass(frozen=True, slots=True)
class _Normalization:
    mean: tuple[float, ...]
    std: tuple[float, ...]
    origin: str

    def __str__(self) -> str:
        mean, std = (",".join(f"{value:g}" for value in values) for values in (self.mean, self.std))
        return f"(pixel - {mean}) / {std}, {self.origin}"


_IMAGENET = _Normalization((123.675, 116.28, 103.53), (58.395, 57.12, 57.375), "ImageNet's mean and deviation")
_SIGNED = _Normalization((127.5,), (127.5,), "which gives -1 to 1")
_UNIT = _Normalization((0,), (255,), "which gives 0 to 1")


def read_picture(
    path: Path, name: str, info: TensorInfo, network: Network, options: PictureOptions
) -> tuple[Array, str]:
    """(the array for the input, a sentence on how it was made)."""
    picture = _opened(path)
    axes = _axes(name, info)
    dims = {axis: dim for axis, dim in zip(axes, info.shape or (), strict=False) if isinstance(dim, int)}
    channels = dims.get("C", 3 if "C" in axes else 1)
    size = _size(picture.size, dims.get("W"), dims.get("H"))
    note = f"{picture.width}x{picture.height}" + f", {options.fit} to {size[0]}x{size[1]}" * (size != picture.size)
    picture = _fitted(picture, channels, size, options.fit)
    pixels = np.atleast_3d(np.asarray(picture, np.float32))
    order = "grey" if channels == 1 else picture.mode
    if options.bgr and channels > 1:
        pixels, order = pixels[..., [2, 1, 0, 3][:channels]], "BGR" + order[3:]
    values, how = _normalized(pixels, info, _normalization(info, network, options, channels, axes.endswith("W")))
    batch = np.broadcast_to(values, (dims.get("N", 1), *values.shape))
    absent = [axis for axis in "NHWC" if axis not in axes]  # Each is of size 1, and is dropped.
    batch = batch.transpose(["NHWC".index(axis) for axis in (*axes, *absent)])
    return np.ascontiguousarray(batch.reshape(batch.shape[: len(axes)])), f"{note}, {order}, {how}"


def _opened(path: Path) -> Image:
    """Upright, and with 8 bits to a channel."""
    from PIL import Image, ImageOps, UnidentifiedImageError

    try:
        with Image.open(path) as file:
            picture = ImageOps.exif_transpose(file)
            picture.load()
    except UnidentifiedImageError:
        raise InputError(f"{str(path)!r} is not a picture, a .npy file or a .npz file.") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as fault:
        raise InputError(f"The picture {str(path)!r} cannot be read: {fault}") from fault
    if picture.mode.startswith("I"):  # 16-bit grey, which Pillow's own conversion would clip.
        return Image.fromarray(np.rint(np.asarray(picture) / 257).clip(0, 255).astype(np.uint8))
    if picture.mode == "F":
        raise InputError(f"The picture {str(path)!r} holds floats, whose range is unknown. Save it as a .npy file.")
    return picture


def _fitted(picture: Image, channels: int, size: tuple[int, int], fit: Fit) -> Image:
    from PIL import Image, ImageOps

    if channels != 4 and picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    picture = picture.convert({1: "L", 3: "RGB", 4: "RGBA"}[channels])
    if fit == "stretch":
        return picture.resize(size, Image.Resampling.BILINEAR)
    return (ImageOps.fit if fit == "crop" else ImageOps.pad)(picture, size, Image.Resampling.BILINEAR)


def _axes(name: str, info: TensorInfo) -> str:
    """The input's layout, such as NCHW. If several fit, a fixed number of channels wins, and 1 or 3 win over 4."""
    dims = ("N", "C", "H", "W") if info.shape is None else info.shape
    layouts = {4: ("NCHW", "NHWC"), 3: ("CHW", "HWC", "NHW"), 2: ("HW",)}.get(len(dims), ())
    fitting = []
    for axes in () if info.is_object or info.dtype == bool else layouts:
        fixed = {axis: dim for axis, dim in zip(axes, dims, strict=True) if isinstance(dim, int)}
        channels = fixed.get("C", 3)
        if channels in CHANNELS and min(fixed.get("H", 2), fixed.get("W", 2)) > 1 and (len(axes) > 2 or fixed):
            fitting.append(("C" not in fixed, channels == 4, axes))
    if not fitting:
        raise InputError(f"Input {name!r} is {info}, which a picture does not fit. Give it a .npy file.")
    return min(fitting)[-1]


def _size(own: tuple[int, int], width: int | None, height: int | None) -> tuple[int, int]:
    """Open sides follow the picture's proportions."""
    scale = width / own[0] if width else height / own[1] if height else 1
    free = [max(1, round(side * scale / _SIDE_STEP)) * _SIDE_STEP for side in own]
    return width or free[0], height or free[1]


def _normalization(
    info: TensorInfo, network: Network, options: PictureOptions, channels: int, channels_first: bool
) -> _Normalization | None:
    """None for an integer input that takes the pixels themselves."""
    if options.mean or options.std:
        return _parsed(options.mean, options.std, channels, "as asked")
    mean, std = carried(network, "mean"), carried(network, "std")
    given = _parsed(mean, std, channels, "from the model's metadata") if mean or std else None
    if info.dtype.kind in "iu":
        return given if given and _survives(given, info) else None
    return given or (_UNIT if channels != 3 else _IMAGENET if channels_first else _SIGNED)


def _survives(normalization: _Normalization, info: TensorInfo) -> bool:
    """Whether most shades stay apart in an integer input. If not, the metadata describes the float original."""
    shades = _normalized(np.arange(256, dtype=np.float32)[:, None], info, normalization)[0]
    return len(np.unique(shades[:, 0])) > _FEWEST_SHADES


def _parsed(mean: object, std: object, channels: int, origin: str) -> _Normalization:
    def numbers(title: str, given: object) -> tuple[float, ...]:
        try:
            values = tuple(map(float, given if isinstance(given, tuple) else str(given).strip("[]() ").split(",")))
        except ValueError:
            values = ()
        if len(values) not in (1, channels) or not all(map(math.isfinite, values)) or (title == "std" and 0 in values):
            wanted = "one number" + f" or {channels}, with commas between" * (channels > 1)
            raise OptionError(f"The {title} {given!r} ({origin}) should be {wanted}{', and not 0' * (title == 'std')}.")
        return values

    result = _Normalization(numbers("mean", mean or 0), numbers("std", std or 1), origin)
    if max(map(abs, result.std)) < 1:  # Written for pixels of 0 to 1, as PyTorch's recipes are.
        mean, std = (tuple(255 * value for value in values) for values in (result.mean, result.std))
        return _Normalization(mean, std, f"{origin}, times 255 since a std below 1 is meant for pixels of 0 to 1")
    return result


def _normalized(pixels: Array, info: TensorInfo, normalization: _Normalization | None) -> tuple[Array, str]:
    if normalization is None:
        if info.dtype == np.int8:
            return (pixels - 128).astype(np.int8), "pixel - 128"
        return pixels.astype(info.dtype), "pixels as they are, 0 to 255"
    real = (pixels - np.array(normalization.mean, np.float32)) / np.array(normalization.std, np.float32)
    if info.dtype.kind in "iu" and not info.quantization:
        limits = np.iinfo(info.dtype)
        real = np.rint(real).clip(limits.min, limits.max)
    return stored_values(real, info), str(normalization) + ", then quantised" * bool(info.quantization)
