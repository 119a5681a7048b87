"""Tells the user what a converted model computes in, and whose bytes it gives."""

from collections import Counter
from collections.abc import Iterator

from qconv import v1
from qconv.importer import sizes
from qconv.importer.builder import layer_of

_SETTINGS = {
    "litert": ["LiteRT with OpResolverType.BUILTIN_REF"],
    "tflite-micro": ["TFLite Micro with its reference kernels"],
    "xnnpack": ["LiteRT on x86-64 with its default XNNPACK delegate"],
    "onnxruntime": [
        "ONNX Runtime on x86-64 with",
        "  session.qdqisint8allowed=1",
        "  session.disable_double_qdq_remover=1",
        "  session.x64quantprecision=1, for uint8 activations on a CPU without VNNI",
        "  disabled_optimizers=['WeightBiasQuantization'], if weights are floats",
    ],
}
_PRECISIONS = {
    v1.DATA_TYPE_INT8: "8-bit",
    v1.DATA_TYPE_UINT8: "8-bit",
    v1.DATA_TYPE_BIT: "binary",
    v1.DATA_TYPE_FLOAT32: "float",
}


def _onnx_runtime_pads_otherwise(node: v1.Node) -> bool:
    layer = layer_of(node)
    if isinstance(layer, v1.MaxPool | v1.AveragePool):
        kernel = list(layer.kernel)
        is_dilated_pool = sizes.spans(layer.window, kernel) != kernel
    elif isinstance(layer, v1.Conv | v1.BinaryConv):
        kernel, is_dilated_pool = layer.weights.shape[2:], False
    else:
        return False
    window = layer.window
    if window.auto_pad not in sizes.SAME:
        return False
    pairs = zip(window.strides, sizes.spans(window, kernel), strict=True)
    return is_dilated_pool or any(stride > span for stride, span in pairs)


def describe(model: v1.Model, runtime: str) -> Iterator[str]:
    """`runtime` is a value of --match, or "onnxruntime"."""
    layers = [layer_of(node) for node in model.nodes]
    weighted = v1.Conv | v1.BinaryConv | v1.FullyConnected
    counts = Counter(
        _PRECISIONS[layer.weights.data_type]
        for layer in layers
        if isinstance(layer, weighted)
    )
    kinds = ", ".join(f"{counts[k]} {k}" for k in dict.fromkeys(_PRECISIONS.values()))
    yield f"Layers with weights: {kinds}. Other nodes: {len(layers) - counts.total()}."
    name, *settings = _SETTINGS[runtime]
    yield f"Integer layers give the bytes of {name}"
    yield from settings
    dynamic = sum(bool(getattr(x, "dynamic_quantization", 0)) for x in layers)
    if dynamic:
        yield f"{dynamic} of them quantize their input, each image by its own range."
    wraps = any(getattr(x, "wrap_sums", False) for x in layers)
    if counts["8-bit"] > dynamic and not wraps:
        yield "Sums that overflow int32 there keep their value here; see --wrap-sums."
    yield "What either side computes in floats agrees within rounding."
    if runtime == "onnxruntime":
        for node in filter(_onnx_runtime_pads_otherwise, model.nodes):
            yield (
                f"{node.output!r} pads SAME as the specification says,"
                " and ONNX Runtime may not."
            )
