"""Turns a picture file into a network's input."""

import argparse
from pathlib import Path

import numpy as np
import numpy.typing as npt
from PIL import Image, ImageOps

# For a model that leaves its height or width open.
_DEFAULT_SIDE = 224
# Those of torchvision's and timm's ImageNet classifiers.
_DEFAULT_MEAN = [0.485, 0.456, 0.406]
_DEFAULT_STD = [0.229, 0.224, 0.225]


def _per_channel(text: str) -> list[float]:
    try:
        numbers = [float(part) for part in text.split(",")]
    except ValueError:
        numbers = []
    if len(numbers) not in (1, 3) or not np.isfinite(numbers).all():
        raise argparse.ArgumentTypeError(f"got {text!r}, expected one number or R,G,B")
    return numbers


def add_flags(parser: argparse.ArgumentParser) -> None:
    for flag, verb in [("--mean", "subtracted from"), ("--std", "which then divides")]:
        meaning = f"one number or R,G,B, {verb} red, green and blue of 0 to 1"
        parser.add_argument(flag, type=_per_channel, help=meaning)


def pixels(path: Path, batch: int, height: int, width: int) -> npt.NDArray[np.uint8]:
    """The upright picture in NHWC, as often as a fixed batch needs it."""
    size = [side if side > 0 else _DEFAULT_SIDE for side in (width, height)]
    with Image.open(path) as picture:
        upright = ImageOps.exif_transpose(picture)
    # Pillow would clip 16-bit grey to white.
    if upright.mode.startswith("I"):
        upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
    image = np.asarray(upright.convert("RGB").resize((size[0], size[1])))
    return np.stack([image] * max(batch, 1))


def normalized(
    image: npt.NDArray[np.uint8], flags: argparse.Namespace
) -> npt.NDArray[np.float32]:
    mean, std = flags.mean or _DEFAULT_MEAN, flags.std or _DEFAULT_STD
    if min(mean) < 0 or max(mean) > 1:
        raise ValueError(f"--mean: got {mean}, expected numbers from 0 to 1")
    if min(std) <= 0:
        raise ValueError(f"--std: got {std}, expected positive numbers")
    return np.asarray((image / 255 - mean) / std, np.float32)
