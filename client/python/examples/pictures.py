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


def add_flags(parser: argparse.ArgumentParser) -> None:
    for flag, verb in [("--mean", "subtracted from"), ("--std", "that then divide")]:
        meaning = f"three numbers {verb} red, green and blue, which run from 0 to 1"
        parser.add_argument(flag, type=float, nargs=3, help=meaning)


def pixels(path: Path, height: int, width: int) -> npt.NDArray[np.uint8]:
    """The upright picture as a batch of one, in NHWC."""
    size = [side if side > 0 else _DEFAULT_SIDE for side in (width, height)]
    with Image.open(path) as picture:
        upright = ImageOps.exif_transpose(picture).convert("RGB")
    return np.asarray(upright.resize((size[0], size[1])))[np.newaxis]


def normalized(
    image: npt.NDArray[np.uint8], flags: argparse.Namespace
) -> npt.NDArray[np.float32]:
    mean, std = flags.mean or _DEFAULT_MEAN, flags.std or _DEFAULT_STD
    return np.asarray((image / 255 - mean) / std, np.float32)
