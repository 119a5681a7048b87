"""Convolve, which sends its weights every time, beside a run of the same layer."""

import contextlib

import numpy as np
from runtimes import Array
from turns import BenchmarkError
from user_tasks import Rows

import qconv
from qconv import v1

# A side and a channel count: a small layer, a large image, and large weights.
_SIZES = ((15, 24), (190, 24), (9, 600))


def _rows(client: qconv.Client, device: str, side: int, channels: int) -> Rows:
    draw = np.random.default_rng(0).integers
    image = draw(-128, 128, (1, side, side, channels), np.int8)
    weights = draw(-128, 128, (channels, 3, 3, channels), np.int8)
    scale = v1.Quantization(scales=[1e-4])
    layer = v1.Conv(weights=qconv.from_array(weights, v1.LAYOUT_OHWI, scale))
    tensor = qconv.from_array(image, v1.LAYOUT_NHWC)
    info = v1.TensorInfo(
        name="x", data_type=tensor.data_type, shape=tensor.shape, layout=tensor.layout
    )
    node = v1.Node(inputs=["x"], output="y", conv=layer)
    model = client.create_model(v1.Model(inputs=[info], nodes=[node], outputs=["y"]))
    expected = client.run(model, image, device="cpu").output.copy()

    def check(output: Array) -> None:
        if not np.array_equal(output, expected):
            raise BenchmarkError("a layer's output differs from the cpu device's")

    def convolve(afterwards: contextlib.ExitStack) -> None:
        afterwards.callback(check, client.convolve(tensor, layer, device=device).output)

    def run(afterwards: contextlib.ExitStack) -> None:
        afterwards.callback(check, client.run(model, image, device=device).output)

    yield f"`convolve`, {side}x{side}x{channels} 3x3", convolve
    yield "The same layer as a model", run


def layer_tasks(client: qconv.Client, device: str) -> Rows:
    for side, channels in _SIZES:
        yield from _rows(client, device, side, channels)
