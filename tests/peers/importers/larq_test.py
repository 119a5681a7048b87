"""Imports Larq's binary layers, as each of its two converters writes them."""

import itertools

import numpy as np
import pytest
import tflite_runtimes
from tflite_cases import NONE, RELU, RELU6, SAME, VALID, Case, generate, window

from qconv.importer import tflite
from qconv.importer.errors import ModelError

FILTERS = 40


def layers_of(model):
    return [node.WhichOneof("layer") for node in model.nodes]


@pytest.mark.parametrize(
    ("border", "offset", "is_binary"),
    [
        (None, 0.1, True),
        (1, 0.1, True),
        (0, -0.1, True),
        (2, 0.1, False),
        (1, 0, False),
    ],
)
def test_signs_in_a_plain_model(client, tmp_path, border, offset, is_binary):
    def build(m):
        x = m.add("SIGN", [m.source()], m.new([]))
        x = m.add("ADD", [x, m.constant(np.float32(offset))], m.new([]), "Add")
        x = m.add("SIGN", [x], m.new([]))
        if border is not None:
            pads = m.integers([[0, 0], [1, 2], [0, 1], [0, 0]])
            x = m.add("PADV2", [x, pads, m.constant(np.float32(border))], m.new([]))
        magnitudes = np.float32([1, 0.5, 4]).reshape(3, 1, 1, 1)
        weights = m.constant(np.sign(m.values([3, 3, 2, 12])) * magnitudes)
        options = window(SAME if border is None else VALID, (2, 1), RELU)
        inputs = [x, weights, m.constant(m.values(3))]
        m.add("CONV_2D", inputs, m.new([]), "Conv2D", **options)

    path = generate(build, "float32", tmp_path)
    inputs = tflite_runtimes.random_inputs(path.read_bytes(), 0)
    inputs["t0"][..., ::3] = 0
    model = tflite.convert(path)
    assert (layers_of(model) == ["binary_conv", "activate"]) == is_binary
    expected = tflite_runtimes.run(path.read_bytes(), inputs)[model.outputs[0]]
    np.testing.assert_allclose(client.run(model, inputs).output, expected, 0, 1e-5)


class LceLayer:
    """A model of one LceBconv2d, and what LCE's definition of it gives."""

    def __init__(self, dtype, output, channels, groups, pad_value, fused):
        self.case = m = Case(dtype, 0)
        self.output, self.pad_value, self.fused = output, pad_value, fused
        self.weights = m.random.choice([-1, 1], (FILTERS, 3, 2, channels // groups))
        self.taps = self.weights[0].size
        self.gains, self.shifts = m.random.normal(0, 0.1, (2, FILTERS)).astype("f4")
        self.thresholds = self.taps // 2 + m.random.integers(-6, 6, FILTERS)
        self.thresholds[:2] = -(2**31), 2**31 - 1
        self.x = m.values([1, 7, 6, channels])
        self.x[..., ::5] = 0

        x = m.input(m.tensor(self.x.shape, dtype, 0.1))
        x = m.add_custom("LceQuantize", [x], self._packed(7, 6, channels))
        bits = np.pad(self.weights < 0, [(0, 0)] * 3 + [(0, -channels % 32)])
        words = np.packbits(bits, axis=3, bitorder="little").view(np.int32)
        if output == "bits":
            operands = [-1, -1, m.integers(self.thresholds)]
            y = self._packed(4, 6, FILTERS)
        else:
            operands = [m.constant(self.gains), m.constant(self.shifts), -1]
            y = m.tensor([1, 4, 6, FILTERS], output, 0.03, -7)
        slide = {"padding": SAME, "stride_height": 2, "stride_width": 1}
        m.add_custom(
            "LceBconv2d",
            [x, m.constant(words), *operands],
            y,
            **slide,
            dilation_height_factor=1,
            dilation_width_factor=2,
            pad_values=pad_value,
            channels_in=channels,
            fused_activation_function=fused,
        )
        if output == "bits":
            slide |= {"padding": VALID, "filter_height": 2, "filter_width": 1}
            y = m.add_custom("LceBMaxPool2d", [y], self._packed(2, 6, FILTERS), **slide)
            m.add_custom("LceDequantize", [y], m.tensor([1, 2, 6, FILTERS], dtype, 0.4))

    def _packed(self, height, width, channels):
        return self.case.tensor([1, height, width, -(-channels // 32)], "int32")

    def _dots(self):
        signs = np.where(self.x < 0, -1, 1)
        margins = [(0, 0), (1, 1), (1, 1), (0, 0)]
        signs = np.pad(signs, margins, constant_values=self.pad_value)
        patches = np.lib.stride_tricks.sliding_window_view(signs, (3, 3), (1, 2))
        patches = patches[:, ::2, ..., ::2].reshape(
            4, 6, -1, self.weights.shape[3], 3, 2
        )
        filters = self.weights.reshape(patches.shape[2], -1, *self.weights.shape[1:])
        return np.einsum("hwgcyx,goyxc->hwgo", patches, filters).reshape(1, 4, 6, -1)

    def expected(self):
        dots = self._dots()
        if self.output == "bits":
            signs = np.where((self.taps - dots) // 2 > self.thresholds, -1, 1)
            pooled = signs.reshape(1, 2, 2, 6, FILTERS).max(axis=2)
            return pooled * (3 if self.case.dtype == "int8" else 1)
        bounds = {NONE: (None, np.inf), RELU: (0, None), RELU6: (0, 6)}[self.fused]
        reals = dots.clip(*bounds) * self.gains + self.shifts
        if self.output == "float32":
            return reals
        return (np.rint(reals / 0.03) - 7).clip(-128, 127)


LCE_CASES = [
    (dtype, output, channels, groups, pad_value, fused)
    for dtype, output, fused in [
        ("float32", "float32", NONE),
        ("float32", "float32", RELU),
        ("float32", "bits", NONE),
        ("int8", "bits", NONE),
        ("int8", "int8", NONE),
        ("int8", "int8", RELU6),
    ]
    for (channels, groups), pad_value in itertools.product([(34, 1), (64, 2)], [0, 1])
]


@pytest.mark.parametrize("arguments", LCE_CASES, ids=str)
def test_the_operators_of_larq_compute_engine(client, tmp_path, arguments):
    layer = LceLayer(*arguments)
    (path := tmp_path / "model.tflite").write_bytes(layer.case.to_bytes())
    model = tflite.convert(path)
    assert layers_of(model).count("binary_conv") == 1
    actual = client.run(model, layer.x).output
    np.testing.assert_allclose(actual, layer.expected(), atol=1e-5)


def test_damaged_options_are_named(tmp_path):
    case, path = LceLayer(*LCE_CASES[0]).case, tmp_path / "model.tflite"
    case.graph.operators[1].customOptions = [1, 2, 3]
    path.write_bytes(case.to_bytes())
    with pytest.raises(ModelError, match="channels_in is missing or damaged"):
        tflite.convert(path)
