"""The networks that the benchmark runs."""

import functools
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from recipes import binary_networks

import qconv
from qconv import v1

SUFFIXES = (".onnx", ".tflite", ".qconv")


@dataclass(frozen=True)
class Network:
    name: str
    # The file that the peers run. A built-in one is made on first use.
    source: Callable[[], Path]
    # Makes our model, where the peers' file is only the nearest that they can run.
    stand_in: Callable[[], v1.Model] | None = None

    def model(self) -> v1.Model:
        if self.stand_in:
            return self.stand_in()
        path = self.source()
        kind = path.suffix.lower()
        if kind == ".qconv":
            return qconv.load_model(path)
        options = {"match": "xnnpack"} if kind == ".tflite" else {}
        model: v1.Model = import_module(f"qconv.importer{kind}").convert(
            path, **options
        )
        return model


def of_file(path: Path) -> Network:
    return Network(path.name, lambda: path)


def _make(module: str, function: str, *arguments: str) -> Path:
    # Only now, as a machine may have the libraries of one format alone.
    path: Path = getattr(import_module(f"recipes.{module}"), function)(*arguments)
    return path


def built_in() -> Iterator[Network]:
    """Our own networks, then the files of the folder `networks` in the test data."""
    onnx = functools.partial(_make, "onnx_networks")
    for name in ("resnet50", "resnet18", "mobilenet_v2"):
        makers = {
            "_uint8.onnx": functools.partial(onnx, "with_8bit_input", name),
            "_qdq.onnx": functools.partial(onnx, "quantized_network", name, "qdq"),
            "_int8.tflite": functools.partial(
                _make, "tflite_networks", "quantized_network", name
            ),
        }
        yield from (Network(name + ending, make) for ending, make in makers.items())
    yield Network(
        "bireal18",
        functools.partial(onnx, "with_8bit_input", "resnet18"),
        binary_networks.bi_real_resnet18,
    )
    if data := os.environ.get("QCONV_TEST_DATA"):
        paths = sorted(Path(data).glob("networks/*"))
        yield from (of_file(path) for path in paths if path.suffix.lower() in SUFFIXES)
