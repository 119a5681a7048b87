"""Prints the five likeliest labels of a photograph, by an image classifier.

A model with an 8-bit input that is NHWC, as from TFLite, or has no scale, gets the
pixels as they are. Any other, and any with --mean or --std, gets them normalized.
"""

import argparse
import codecs
from pathlib import Path

import numpy as np
import numpy.typing as npt
import pictures

import qconv
from qconv import v1

_BYTES = {v1.DATA_TYPE_UINT8: np.uint8, v1.DATA_TYPE_INT8: np.int8}


def input_for(
    info: v1.TensorInfo, flags: argparse.Namespace
) -> npt.NDArray[np.generic]:
    planar = info.layout == v1.LAYOUT_NCHW
    if len(info.shape) != 4 or info.shape[1 if planar else 3] != 3:
        raise ValueError(f"the model takes {info.shape}, which is no RGB image")
    image = pictures.pixels(
        flags.photograph,
        info.shape[0],
        *(info.shape[2:] if planar else info.shape[1:3]),
    )
    byte = _BYTES.get(info.data_type)
    axes = (0, 3, 1, 2) if planar else (0, 1, 2, 3)
    if byte and not (flags.mean or flags.std or (planar and info.quantization.scales)):
        return (image.transpose(axes).astype(int) + np.iinfo(byte).min).astype(byte)
    values = pictures.normalized(image, flags)
    if byte:
        steps = np.rint(values / (info.quantization.scales or 1))
        limits = np.iinfo(byte)
        values = np.clip(
            steps + (info.quantization.zero_points or 0), limits.min, limits.max
        )
    dtype = byte or (
        np.float16 if info.data_type == v1.DATA_TYPE_FLOAT16 else np.float32
    )
    return values.transpose(axes).astype(dtype)


def chances_of(
    scores: npt.NDArray[np.generic], info: v1.TensorInfo
) -> npt.NDArray[np.float64]:
    reals = scores.ravel().astype(np.float64) - (info.quantization.zero_points or 0)
    reals *= info.quantization.scales or 1
    if reals.min() >= 0 and reals.max() <= 1:
        return reals
    # The model ends before its softmax.
    powers: npt.NDArray[np.float64] = np.exp(reals - reals.max())
    return powers / float(powers.sum())


def classify(flags: argparse.Namespace) -> None:
    text = flags.labels.read_bytes()
    if text.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise ValueError(f"{flags.labels} is UTF-16; save it as UTF-8")
    labels = text.decode("utf-8-sig").rstrip().splitlines()
    with qconv.Client(flags.target) as client:
        model = client.create_model(
            qconv.load_model(flags.model), timeout=30, wait_for_ready=True
        )
        scores = client.run(model, input_for(model.info.inputs[0], flags)).output
    chances = chances_of(scores[0], model.info.outputs[0])
    # Many files start with a class "background", which would shift every label.
    if len(labels) != len(chances):
        raise ValueError(
            f"got {len(labels)} labels for the model's {len(chances)} classes"
        )
    for index in np.argsort(-chances, kind="stable")[:5]:
        print(f"{chances[index]:6.1%}  {labels[index]}")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", type=Path, help="a .qconv that takes one RGB image")
parser.add_argument("photograph", type=Path)
parser.add_argument("labels", type=Path, help="one a line")
parser.add_argument("--target", default="127.0.0.1:50051")
pictures.add_flags(parser)
try:
    classify(parser.parse_args())
except (OSError, ValueError, qconv.Error) as error:
    parser.exit(1, f"{parser.prog}: {error}\n")
