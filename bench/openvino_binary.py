"""Times OpenVINO's BinaryConvolution. Start it with `./run bench openvino`."""

import argparse
import statistics
import time
from collections.abc import Sequence

import numpy as np
import openvino as ov
from numpy.typing import NDArray
from openvino import opset13 as ops

import flag_types
from layer_file import Shape, read_layers

_NETWORK = "binary_resnet18"
_WARM_UP_RUNS = 5


def _signs(values: ov.Node) -> ov.Node:
    """1 above zero and 0 elsewhere, which the CPU plugin keeps as packed bits."""
    zero, one = (ops.constant(np.full((1, 1, 1, 1), v, np.float32)) for v in (0, 1))
    return ops.fake_quantize(values, zero, zero, zero, one, levels=2)


def compile_layer(
    input_shape: Sequence[int],
    weights: NDArray[np.bool_],
    *,
    strides: Sequence[int],
    dilations: Sequence[int],
    pads: Sequence[int],
    pad_value: int,
    threads: int = 1,
    profile: bool = False,
) -> ov.CompiledModel:
    """Convolves the signs of a float32 NCHW input with OIHW weights, on the CPU."""
    packed = ov.Tensor(ov.Type.u1, ov.Shape(weights.shape))
    packed.data[:] = np.packbits(weights, bitorder="little")
    image = ops.parameter(input_shape, np.float32)
    output = ops.binary_convolution(
        _signs(image),
        ov.op.Constant(packed),
        strides=list(strides),
        pads_begin=list(pads[:2]),
        pads_end=list(pads[2:]),
        dilations=list(dilations),
        mode="xnor-popcount",
        pad_value=pad_value,
    )
    settings = {
        "INFERENCE_NUM_THREADS": threads,
        "NUM_STREAMS": 1,
        "ENABLE_HYPER_THREADING": True,
        "INFERENCE_PRECISION_HINT": "f32",
        "PERF_COUNT": profile,
    }
    return ov.Core().compile_model(ov.Model([output], [image]), "CPU", settings)


def time_layer(
    row: Shape, threads: int, batch: int, seconds: float
) -> tuple[float, float, str]:
    """The microseconds of the convolution and of a whole call, and the kernel."""
    rng = np.random.default_rng(0)
    shape = (batch, row.in_channels, row.height, row.width)
    kernel = (row.out_channels, row.in_channels, row.kernel_h, row.kernel_w)
    image = rng.standard_normal(shape, np.float32)
    model = compile_layer(
        shape,
        rng.random(kernel) < 0.5,
        strides=[row.stride] * 2,
        dilations=[row.dilation] * 2,
        pads=[row.pad] * 4,
        pad_value=0,
        threads=threads,
        profile=True,
    )
    request = model.create_infer_request()
    request.set_input_tensor(ov.Tensor(image))
    for _ in range(_WARM_UP_RUNS):
        request.infer(share_outputs=True)

    calls: list[float] = []
    end = time.perf_counter() + seconds
    while not calls or time.perf_counter() < end:
        start = time.perf_counter()
        request.infer(share_outputs=True)
        calls.append(time.perf_counter() - start)
    (node,) = (n for n in request.profiling_info if n.node_type == "BinaryConvolution")
    return (
        1e6 * node.real_time.total_seconds(),
        1e6 * statistics.median(calls),
        node.exec_type,
    )


def print_table(threads: int, batch: int, seconds: float, rounds: int) -> None:
    print(f"\n## {_NETWORK}, OpenVINO {ov.__version__}: {threads=}, {batch=}\n")
    print("| Layer | Convolution us | Whole call us | Kernel |\n|---|--:|--:|---|")
    totals = np.zeros(2)
    for row in (layer for layer in read_layers() if layer.network == _NETWORK):
        # OpenVINO's counters give only a mean, so take the median of several.
        runs = [
            time_layer(row.shape, threads, batch, seconds / rounds)
            for _ in range(rounds)
        ]
        medians = np.median([run[:2] for run in runs], axis=0)
        totals += row.count * medians
        print(
            f"| {row.shape} *{row.count} | {medians[0]:.0f}"
            f" | {medians[1]:.0f} | {runs[0][2]} |"
        )
    print(f"| total | {totals[0]:.0f} | {totals[1]:.0f} | |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run bench openvino", description=__doc__)
    parser.add_argument(
        "--threads", type=flag_types.counts, default=[1], help="such as 1,2"
    )
    parser.add_argument(
        "--batch", type=flag_types.counts, default=[1], help="such as 1,8"
    )
    parser.add_argument(
        "--seconds", type=flag_types.seconds, default=0.5, help="for each row"
    )
    arguments = parser.parse_args()
    print(
        "Convolution is OpenVINO's own time for that node: packed bits in, float32\n"
        "out. A whole call also binarizes a float32 input and converts layouts."
    )
    for threads in arguments.threads:
        for batch in arguments.batch:
            print_table(threads, batch, arguments.seconds, rounds=5)


if __name__ == "__main__":
    main()
