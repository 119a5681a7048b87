"""The quantizers of QONNX, which Brevitas exports. They take and give floats."""

from collections.abc import Callable

import numpy as np

from qconv import v1
from qconv._tensors import Array
from qconv.importer.errors import UnsupportedError, require
from qconv.importer.onnx.graph import Graph
from qconv.importer.onnx.operators.arithmetic import with_constant
from qconv.importer.onnx.source import Node
from qconv.importer.onnx.values import FLOAT, Affine, Constant
from qconv.importer.sizes import widen

_DOMAINS = ("qonnx.custom_op.general", "finn.custom_op.general", "onnx.brevitas")
BIPOLAR_OPS = [f"{domain}.BipolarQuant" for domain in _DOMAINS]
INTEGER_OPS = [f"{domain}.{op}" for domain in _DOMAINS for op in ("Quant", "IntQuant")]
_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "ROUND": np.rint,
    "HALF_EVEN": np.rint,
    "HALF_UP": lambda x: np.sign(x) * np.floor(np.abs(x) + 0.5),
    "HALF_DOWN": lambda x: np.sign(x) * np.ceil(np.abs(x) - 0.5),
    "FLOOR": np.floor,
    "CEIL": np.ceil,
    "DOWN": np.trunc,
    "UP": lambda x: np.sign(x) * np.ceil(np.abs(x)),
}


def _floats(graph: Graph, node: Node, index: int) -> Array:
    return graph.constant(node, index).array.astype(FLOAT)


def _constant(codes: Array, scale: Array, zero: Array, dtype: str) -> Constant:
    """Keeps the codes if they have one quantization, or one for each channel."""
    reals = np.asarray((codes - zero) * scale, FLOAT)
    shape = widen(np.broadcast_shapes(scale.shape, zero.shape), reals.ndim)
    axes = [axis for axis, size in enumerate(shape) if size > 1]
    affine = Affine(scale.ravel(), zero.ravel().astype(dtype), *axes[:1])
    stored = np.broadcast_to(codes, reals.shape).astype(dtype)
    is_exact = len(axes) <= 1 and np.array_equal(affine.dequantize(stored), reals)
    return Constant(stored, affine) if is_exact else Constant(reals)


def convert_bipolar(graph: Graph, node: Node) -> None:
    scale = _floats(graph, node, 1)
    if isinstance(weights := graph.value(node, 0), Constant):
        signs = np.where(weights.array >= 0, 1, -1).astype(FLOAT)
        graph.values[node.output] = _constant(signs, scale, np.zeros(()), "int8")
        return
    x = graph.float_tensor(node)
    layer = v1.Sign(data_type=v1.DATA_TYPE_FLOAT32, zero_is_positive=True)
    result = graph.add(layer, [x], x.like(graph.new_name(node.output, "signs")))
    result = with_constant(graph, v1.OPERATOR_MULTIPLY, result, scale, node.output)
    if scale.size == 1:
        graph.define(result.as_signs_of(x, scale.item()))


def _range(bits: int, *, signed: bool, narrow: bool) -> tuple[int, int]:
    if signed:
        return narrow - 2 ** (bits - 1), 2 ** (bits - 1) - 1
    return 0, 2**bits - 1 - narrow


def convert_integer(graph: Graph, node: Node) -> None:
    scale, zero, widths = (_floats(graph, node, index) for index in (1, 2, 3))
    signed, narrow = (bool(node.choice(name, 1, 0)) for name in ("signed", "narrow"))
    require(
        widths.size == 1 and widths.item() in range(1, 33),
        f"bitwidth: got {widths.tolist()}, expected one whole number from 1 to 32",
    )
    bits = int(widths.item())
    if bits == 1 and signed:
        require(not zero.any(), "zeropt: got another value, expected 0 with one bit")
        require((scale > 0).all(), "scale: got another value, expected a positive one")
        convert_bipolar(graph, node)
        return
    mode = str(node.attributes.get("rounding_mode", "ROUND")).upper()
    require(mode in _ROUNDINGS, f"rounding_mode: got {mode!r}, expected one of QONNX's")
    limits = _range(bits, signed=signed, narrow=narrow)
    dtype = "int32" if bits > 8 else "int8" if signed else "uint8"
    if isinstance(weights := graph.value(node, 0), Constant):
        steps = np.clip(weights.array / scale + zero, *np.array(limits, FLOAT))
        codes = _ROUNDINGS[mode](steps)
        graph.values[node.output] = _constant(codes, scale, zero, dtype)
        return
    require(bits <= 8, f"bitwidth: got {bits}, expected at most 8 for an activation")
    affine = Affine(scale.ravel(), zero.ravel().astype(dtype))
    require(
        affine.per_tensor and affine.is_servable and affine.zero_points == zero.ravel(),
        f"got other values, expected one positive scale and one zero point in {dtype}",
    )
    _add_quantizer(graph, node, affine, limits, mode)


def _add_quantizer(
    graph: Graph, node: Node, affine: Affine, limits: tuple[int, int], mode: str
) -> None:
    """The layer before it writes floats, as QONNX does not round that one's bias."""
    x = graph.float_tensor(node)
    layer = v1.Quantize(output=affine.output_spec(limits), ties_away=mode == "HALF_UP")
    if mode not in ("ROUND", "HALF_EVEN", "HALF_UP"):
        raise UnsupportedError(
            f"rounding_mode: got {mode!r}, expected 'ROUND' or 'HALF_UP' for an"
            " activation"
        )
    codes = x.quantized(graph.new_name(node.output, "codes"), affine)
    graph.dequantize(graph.add(layer, [x], codes), node.output)
