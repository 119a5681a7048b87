"""Quantizes a float ONNX model of one NCHW image, and compares the two."""

import argparse
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

# Otherwise ONNX Runtime reports to an outside server, from its import on.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import numpy.typing as npt
import onnx
import onnxruntime
import pictures
from onnxruntime import quantization
from PIL import Image

import qconv
from qconv.importer import onnx as importer
from qconv.importer.errors import ModelError
from qconv.importer.onnx import source

_Feed = dict[str, npt.NDArray[np.float32]]


class _Calibration(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, feeds: Iterable[_Feed]) -> None:
        self._feeds = iter(feeds)

    def get_next(self) -> _Feed | None:
        return next(self._feeds, None)


def pictures_in(folder: Path) -> list[Path]:
    endings = Image.registered_extensions()
    paths = sorted(
        path
        for path in folder.iterdir()
        if path.suffix.lower() in endings and not path.name.startswith(".")
    )
    if len(paths) < 2:
        raise ValueError(f"{folder} has {len(paths)} pictures, expected at least 2")
    return paths


def float_model(path: Path) -> tuple[onnx.ModelProto, onnxruntime.InferenceSession]:
    """With its external data inside, so that it can be saved to another folder."""
    if path.suffix.lower() == ".tflite":
        raise ValueError(f"{path} is TFLite, not ONNX; give it to qconv-import")
    try:
        model = source.load(path)
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), providers=["CPUExecutionProvider"]
        )
    # ONNX Runtime's errors have no other base in common.
    except Exception as error:
        raise ValueError(f"{path}: {error}".strip()) from error
    if any("Quant" in node.op_type for node in model.graph.node):
        raise ValueError(f"{path} is already quantized; give it to qconv-import")
    return model, session


def quantize(flags: argparse.Namespace) -> None:
    if flags.output.suffix != ".qconv":
        raise ValueError(f"got the output {flags.output}, expected a .qconv file")
    paths = pictures_in(flags.pictures)
    floats, original = float_model(flags.model)
    image, *others = original.get_inputs()
    shape = [size if isinstance(size, int) else -1 for size in image.shape]
    if others or image.type != "tensor(float)" or len(shape) != 4 or shape[1] != 3:
        raise ValueError("the model must take one float32 RGB image, in NCHW")

    def feed(path: Path) -> _Feed:
        values = pictures.normalized(pictures.pixels(path, shape[0], *shape[2:]), flags)
        return {image.name: values.transpose(0, 3, 1, 2)}

    with tempfile.TemporaryDirectory() as folder:
        folded, quantized = Path(folder, "folded.onnx"), Path(folder, "quantized.onnx")
        onnx.save(floats, folded)
        # Folds batch normalization into the convolutions.
        quantization.quant_pre_process(folded, folded, skip_symbolic_shape=True)
        quantization.quantize_static(
            folded,
            quantized,
            _Calibration(map(feed, paths[::2])),
            quantization.QuantFormat.QDQ,
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
        )
        model = importer.convert(quantized)
    qconv.save_model(model, flags.output)

    # The other half, as the calibration's own pictures would flatter it.
    cosines, agreements = [], []
    with qconv.Client(flags.target) as client:
        served = client.create_model(model, timeout=30, wait_for_ready=True)
        for inputs in map(feed, paths[1::2]):
            name = original.get_outputs()[0].name
            expected = original.run([name], inputs)[0].ravel()
            actual = client.run(served, inputs).outputs[name].ravel()
            cosines.append(
                actual @ expected / np.linalg.norm(actual) / np.linalg.norm(expected)
            )
            agreements.append(actual.argmax() == expected.argmax())
    print(f"On {len(cosines)} pictures that did not calibrate it:")
    print(f"same largest output: {np.mean(agreements):.1%}")
    print(f"cosine similarity: mean {np.mean(cosines):.4f}, least {min(cosines):.4f}")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", type=Path, help="an .onnx file")
parser.add_argument("pictures", type=Path, help="a folder of typical ones")
parser.add_argument("output", type=Path, help="the .qconv file to write")
parser.add_argument("--target", default="127.0.0.1:50051")
pictures.add_flags(parser)
try:
    quantize(parser.parse_args())
except (OSError, ValueError, ModelError, qconv.Error) as error:
    parser.exit(1, f"{parser.prog}: {error}\n")
