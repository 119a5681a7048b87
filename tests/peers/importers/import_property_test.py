"""Whatever imports, the server loads: random models with extreme arguments."""

import os
import re

import numpy as np
import onnx
import pytest
from onnx_files import parse
from tflite_cases import Case, window

import qconv
from qconv.importer import onnx as onnx_importer
from qconv.importer import tflite
from qconv.importer.errors import ModelError

SEEDS = range(int(os.environ.get("QCONV_IMPORT_SEEDS", "600")))
# Each server has its own, so an importer cannot know them.
FLAG_LIMITS = re.compile(r"max_(output|intermediate|model)_bytes|max_multiply_adds")
QONNX = "qonnx.custom_op.general"


class Draw:
    """Mostly ordinary values, and now and then one at or past a limit."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)

    def one(self, *choices):
        return choices[self.random.integers(len(choices))]

    def mostly(self, usual, *rare):
        return self.one(*rare) if self.random.random() < 0.12 else usual

    def scale(self):
        return self.mostly(self.one(0.05, 1 / 256), 1e-44, 1e-30, 1e-8, 3.0, 1e30)

    def step(self):
        return self.mostly(self.one(1, 2), 0, 9, 2**14, 2**14 + 1, 2**30)

    def shape(self):
        """With -1 for an open size."""
        rank = self.one(4, 4, 4, 4, 1, 2, 3, 5, 9)
        sizes = [self.mostly(4, 1, -1, -1, 3000) for _ in range(rank - 1)]
        return [self.one(1, 1, -1, self.mostly(2, 70000)), *sizes]

    def axis(self, rank):
        return int(self.random.integers(-rank, rank))

    def ones_among(self, shape):
        return [self.one(1, min(abs(size), 4)) for size in shape]


def onnx_node(draw, x, shape, constants):
    """The right side of a node that reads `x`, which may still have `shape`."""

    def constant(value):
        constants[name := f"c{len(constants)}"] = value
        return name

    def weights(*sizes):
        codes = constant(np.ones(sizes, np.int8))
        return draw.one(
            constant(np.full(sizes, draw.mostly(1.0, np.inf, 0.0))),
            f"{codes}_real",
        )

    rank, axis = len(shape), draw.axis(len(shape))
    pair, odd = (
        [draw.step(), draw.step()],
        draw.mostly(1.5, 0.0, -1.0, np.nan, np.inf, 0.1),
    )
    slide = f"strides={pair}, pads={[draw.mostly(0, 1, 2**15)] * 4}"
    order = [0, *(draw.random.permutation(rank - 1) + 1).tolist()]
    joined = ", ".join([x] * draw.one(1, 81, 200) + [draw.one(x, "x")])
    units, kind = draw.mostly(4, 0), draw.one("Max", "Average")
    pool = f"kernel_shape={[draw.step(), 1]}, {slide}, ceil_mode={draw.one(0, 1)}"
    reduction = f"axes=[{axis}], keepdims={draw.one(0, 1)}"
    other = draw.one(x, "x", weights(*draw.ones_among(shape)))
    pads = [0] * (2 * rank - 1) + pair[:1]
    resize = draw.one("Resize", 'Resize<mode="linear">')
    line = f"strides={pair[:1]}"
    quantizer = f"{constant(draw.scale())}, {constant(draw.one(0.0, 3.0, odd))}"
    return draw.one(
        f"ConvTranspose<{slide}>({x}, {weights(4, units, 2, 1)})",
        f"{draw.one('Conv', 'ConvTranspose')}<{line}>({x}, {weights(4, 4, 1)})",
        f"{kind}Pool<kernel_shape={pair[1:]}, {line}>({x})",
        f"MatMul({draw.one(x, weights(units, 4))}, {draw.one(x, weights(4))})",
        f"{draw.one('Max', 'Min')}({x}, {draw.one(other, constant(odd))})",
        f"Reduce{draw.one('Min', 'Sum')}<axes={[axis, draw.axis(rank)]}>({x})",
        f"Concat<axis={axis}>({x}, {weights(1, *[4] * (rank - 1))})",
        f"{draw.one('Tile', 'Expand')}({x}, {constant([1] * (rank - 1) + pair[:1])})",
        f"Pad({x}, {constant([-n for n in pads])})",
        f"{draw.one('Squeeze', 'Cast<to=10>', 'Cast<to=1>', 'BitwiseNot')}({x})",
        f"{QONNX}.BipolarQuant({x}, {constant(odd)})",
        f"{QONNX}.Quant({x}, {quantizer}, {constant(draw.one(1.0, 4.0, 8.0))})",
        f"Conv<{slide}>({x}, {weights(units, 4, 1, 1)}, {constant([odd] * 4)})",
        f"MatMul({x}, {weights(4, units)})",
        f"ConvInteger(codes, {constant(np.ones((4, 4, 1, 1), np.int8))})",
        f"{kind}Pool<{pool}>({x})",
        f"Global{kind}Pool({x})",
        f"Reduce{draw.one('Max', 'Mean')}<{reduction}>({x})",
        f"{draw.one('Add', 'Sub', 'Mul')}({x}, {other})",
        f"{draw.one('Sign', 'Relu', 'Tanh', 'Identity', 'Flatten')}({x})",
        f"Clip({x}, {constant(odd)}, {constant(draw.one(6.0, -np.inf))})",
        f"Softmax<axis={axis}>({x})",
        f"Concat<axis={axis}>({joined})",
        f"Transpose<perm={order}>({x})",
        f"Slice({x}, {constant([0])}, {constant(pair[:1])}, {constant([axis])})",
        f"Gather<axis={axis}>({x}, {constant(draw.one(0, [0, 1]))})",
        f"Unsqueeze({x}, {constant(list(range(1, draw.one(2, 6))))})",
        f"Pad({x}, {constant(pads)}, {constant(odd)})",
        f"{resize}({x}, , {constant([1.0, 1.0, odd, draw.step()])})",
        f"{resize}({x}, , , {constant([1, 4, *pair])})",
        f"LayerNormalization<axis={axis}>({x}, {constant([odd])})",
        f"Gather<axis={axis}>({x}, {constant([0, -1, 0])})",
        f"Gelu({x})",
        f"MatMul({x}, {x})",
        f"ArgMax<axis={axis}, keepdims={draw.one(0, 1)}>({x})",
    )


def write_onnx(draw, folder):
    shape, constants = draw.shape(), {}
    lines, x = ["codes = QuantizeLinear(x, first)"], "x"
    constants["first"] = draw.scale()
    for index in range(draw.one(1, 1, 2, 3)):
        is_quantized = draw.one(True, False)
        for stage in ["before", "node", "after"]:
            y = f"{stage}{index}"
            if stage == "node":
                lines.append(f"{y} = {onnx_node(draw, x, shape, constants)}")
            elif is_quantized:
                constants[f"{y}_scale"] = draw.mostly(draw.scale(), [0.1] * 4)
                lines.append(f"{y}_codes = QuantizeLinear({x}, {y}_scale)")
                if draw.mostly(False, True):
                    x = f"{y}_codes"
                    continue
                lines.append(f"{y} = DequantizeLinear({y}_codes, {y}_scale)")
            else:
                continue
            x = y
    constants["unit"] = draw.scale()
    lines += [f"{name}_real = DequantizeLinear({name}, unit)" for name in constants]
    sizes = ",".join(str(size) if size > 0 else "N" for size in shape)
    outputs = ", ".join([f"float[] {x}"] * draw.mostly(1, 2))
    text = f"(float[{sizes}] x) => ({outputs}) {{ {' '.join(lines)} }}"
    onnx.save(parse(text, **constants), path := folder / "model.onnx")
    return path


def add_tflite_operator(draw, m, x, shape):
    y = m.tensor([], m.dtype, draw.scale(), draw.mostly(m.middle - 128, 7))
    rank, axis = len(shape), draw.axis(len(shape))
    pair = [draw.step(), draw.step()]
    slide = window(draw.one(0, 1), pair, draw.one(0, 1, 3))

    def constant(sizes):
        return m.constant(m.values(sizes), draw.scale(), draw.mostly(m.middle, 300))

    def ints(*values):
        return [x, *map(m.integers, values)]

    kind, inputs, table, options = draw.one(
        ("CONV_2D", [x, constant([4, 1, 1, 4])], "Conv2D", slide),
        ("FULLY_CONNECTED", [x, constant([4, 4])], "FullyConnected", {}),
        (
            draw.one("MAX_POOL_2D", "AVERAGE_POOL_2D"),
            [x],
            "Pool2D",
            slide | {"filterHeight": draw.step(), "filterWidth": draw.step()},
        ),
        (
            draw.one("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"),
            ints([axis, draw.axis(rank)]),
            "Reducer",
            {"keepDims": draw.one(0, 1)},
        ),
        (
            draw.one("ADD", "SUB", "MUL", "PRELU", "MAXIMUM", "MINIMUM"),
            [x, draw.one(x, constant(draw.ones_among(shape)))],
            "",
            {},
        ),
        (draw.one("RELU", "HARD_SWISH", "LOGISTIC", "QUANTIZE", "SIGN"), [x], "", {}),
        ("SOFTMAX", [x], "Softmax", {"beta": draw.mostly(1, 0, -1, 1e-40, 1e38)}),
        ("CONCATENATION", [x] * draw.one(2, 81, 200), "Concatenation", {"axis": axis}),
        (
            "PACK",
            [x, draw.one(x, constant([1, *[4] * (rank - 1)]))],
            "Pack",
            {"axis": axis},
        ),
        ("TILE", ints([1] * (rank - 1) + [draw.one(2, 100)]), "", {}),
        ("TRANSPOSE", ints(draw.random.permutation(rank)), "", {}),
        ("RESHAPE", ints([1] * draw.one(1, 3, 8) + [-1]), "", {}),
        ("SLICE", ints([0] * rank, [-1] * (rank - 1) + [draw.step()]), "", {}),
        ("PAD", ints([0] * (2 * rank - 1) + [draw.step()]), "", {}),
        (draw.one("RESIZE_NEAREST_NEIGHBOR", "RESIZE_BILINEAR"), ints(pair), "", {}),
        ("ARG_MAX", ints([axis]), "", {}),
    )
    if kind == "ARG_MAX":
        y = m.tensor([], draw.one("int32", "int64"))
    return m.add(kind, inputs, y, table, **options)


def write_tflite(draw, folder):
    m = Case(draw.one("int8", "uint8", "float32"), 0)
    signature = draw.shape()
    x = m.input(m.tensor(np.abs(signature), m.dtype, draw.scale(), m.middle))
    m.graph.tensors[x].shapeSignature = signature
    for _ in range(draw.one(1, 1, 2, 3)):
        x = add_tflite_operator(draw, m, x, signature)
    (path := folder / "model.tflite").write_bytes(m.to_bytes())
    return path


def import_onnx(draw, folder):
    return onnx_importer.convert(write_onnx(draw, folder))


def import_tflite(draw, folder):
    match = draw.one("litert", "tflite-micro", "xnnpack")
    return tflite.convert(write_tflite(draw, folder), match=match)


@pytest.mark.parametrize("import_one", [import_onnx, import_tflite])
def test_whatever_imports_is_loaded(client, tmp_path, import_one):
    loaded, refusals = 0, {}
    for seed in SEEDS:
        try:
            model = import_one(Draw(seed), tmp_path)
            client.delete_model(client.create_model(model))
            loaded += 1
        except ModelError:
            pass
        except qconv.Error as error:
            if not FLAG_LIMITS.search(error.message):
                refusals[seed] = error.message
    assert not refusals
    assert len(SEEDS) / 5 < loaded < len(SEEDS)
