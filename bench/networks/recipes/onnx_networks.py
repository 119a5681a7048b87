"""Quantized ONNX networks, made on first use and kept in the user's cache folder."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

# Otherwise ONNX Runtime reports to an outside server, from its import on.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
from onnxruntime import quantization

from recipes import float_networks
from recipes.float_networks import Floats

RESNETS = {"resnet18": "timm/resnet18.a1_in1k", "resnet50": "timm/resnet50.a1_in1k"}
FORMATS = {
    "qdq": quantization.QuantFormat.QDQ,
    "qoperator": quantization.QuantFormat.QOperator,
}
_CALIBRATION_IMAGES = 4


def cached(name: str, write: Callable[[Path], None]) -> Path:
    """A file in $QCONV_NETWORKS, else in the user's cache folder."""
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    path = Path(os.environ.get("QCONV_NETWORKS", cache / "qconv-networks")) / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        # An interrupted run must not leave a file that looks finished.
        partial = path.with_stem(f"{path.stem}.partial")
        write(partial)
        partial.replace(path)
    return path


def random_image(seed: int) -> Floats:
    """Patches of several sizes, which excite a trained network more than noise."""
    rng = np.random.default_rng(seed)
    *leading, size, _ = float_networks.IMAGE_SHAPE
    image = np.zeros(float_networks.IMAGE_SHAPE, np.float32)
    for patch in (1, 4, 16, 56):
        coarse = rng.standard_normal(
            (*leading, size // patch, size // patch), np.float32
        )
        image += coarse.repeat(patch, 2).repeat(patch, 3) / 2
    return image


class _Calibration(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, feeds: Iterable[dict[str, Floats]]) -> None:
        self._feeds = iter(feeds)

    def get_next(self) -> dict[str, Floats] | None:
        return next(self._feeds, None)


def quantize(
    model: onnx.ModelProto,
    feeds: Iterable[dict[str, Floats]],
    path: Path,
    form: str,
    **options: object,
) -> None:
    """Runs ONNX Runtime's quantizer, by default as it is fastest on x86."""
    defaults = {
        "per_channel": True,
        "activation_type": quantization.QuantType.QUInt8,
        "weight_type": quantization.QuantType.QInt8,
    }
    quantization.quantize_static(
        model, path, _Calibration(feeds), FORMATS[form], **defaults | options
    )


def float_network(name: str) -> onnx.ModelProto:
    """A key of RESNETS, which is downloaded, or "mobilenet_v2"."""
    if name == "mobilenet_v2":
        return float_networks.mobilenet_v2(seed=0)
    # Only now, so that a machine with the finished files needs neither.
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    weights = hf_hub_download(RESNETS[name], "model.safetensors")
    return float_networks.resnet(load_file(weights))


def quantized_network(name: str, form: str) -> Path:
    """The file of a network in one of FORMATS."""

    def write(path: Path) -> None:
        images = map(random_image, range(_CALIBRATION_IMAGES))
        feeds = ({float_networks.INPUT: image} for image in images)
        quantize(float_network(name), feeds, path, form)

    return cached(f"{name}_{form}.onnx", write)


def with_8bit_input(name: str) -> Path:
    """The QDQ file without its first QuantizeLinear."""

    def write(path: Path) -> None:
        model = onnx.load(quantized_network(name, "qdq"))
        (image,) = model.graph.input
        (first,) = (node for node in model.graph.node if image.name in node.input)
        image.name = first.output[0]
        image.type.tensor_type.elem_type = onnx.TensorProto.UINT8
        model.graph.node.remove(first)
        onnx.save(model, path)

    return cached(f"{name}_uint8.onnx", write)
