"""Where the size of an open batch may go in a TFLite model, against LiteRT."""

import numpy as np
import pytest
import tflite_runtimes
from ai_edge_litert import schema_py_generated as schema
from tflite_files import ModelFile

from qconv.importer import tflite
from qconv.importer.errors import ModelError

IMAGE = (5, 2, 4)
IMAGES = np.random.default_rng(0).normal(0, 1, (3, *IMAGE)).astype(np.float32)
TABLE = np.arange(1, 33, dtype=np.float32).reshape(8, 4)


class Model(ModelFile):
    """Its input is `x`. An operand is a tensor's index, or a constant's values."""

    def __init__(self, batch=1):
        super().__init__()
        self.x = self.input(self.tensor([batch, *IMAGE], "float32"))
        self.graph.tensors[self.x].shapeSignature = [-1, *IMAGE]

    def operand(self, value):
        if isinstance(value, list):
            return self.integers(value)
        return value if isinstance(value, int) else self.constant(np.array(value, "f4"))

    def op(self, kind, *inputs, shape=(), dtype="float32", table="", **options):
        inputs = [self.operand(value) for value in inputs]
        return self.add(kind, inputs, self.tensor(shape, dtype), table, **options)

    def ints(self, kind, *inputs, count=1, **options):
        return self.op(kind, *inputs, shape=[count], dtype="int32", **options)

    def shape(self, x, rank=4):
        int32 = schema.TensorType.INT32
        return self.ints("SHAPE", x, count=rank, table="Shape", outType=int32)

    def size(self, axis=0, of=None):
        return self.ints("SLICE", self.shape(self.x if of is None else of), [axis], [1])

    def with_batch(self, *sizes):
        """A shape, which has the batch in place of each None."""
        parts = [self.size() if size is None else [size] for size in sizes]
        return self.ints(
            "CONCATENATION", *parts, count=len(parts), table="Concatenation"
        )

    def elements(self):
        shape = self.shape(self.x)
        return self.ints("REDUCE_PROD", shape, [0], table="Reducer", keepDims=True)

    def real(self, x):
        return self.op("CAST", x)

    def over(self, size):
        return self.op("DIV", self.x, self.real(size), table="Div")

    def rows(self):
        return self.op("RESHAPE", self.x, [-1, 4])

    def swapped(self):
        return self.op("TRANSPOSE", self.x, [1, 0, 2, 3])

    def expanded(self, axis):
        return self.op("EXPAND_DIMS", self.x, [axis])

    def ones(self, *sizes):
        return self.op("FILL", self.with_batch(*sizes), 1.0)

    def strided(self, x, end, **masks):
        bounds = [0, 0], end, [1, 1]
        return self.op("STRIDED_SLICE", x, *bounds, table="StridedSlice", **masks)


def transposed_convolution(m):
    inputs = m.with_batch(None, 10, 4, 2), TABLE.reshape(2, 2, 2, 4), m.x
    m.op("TRANSPOSE_CONV", *inputs, table="TransposeConv", strideH=2, strideW=2)


def broadcast(m):
    m.op("BROADCAST_TO", TABLE, m.with_batch(None, 8, 4))
    m.model.operatorCodes[-1].version = 2  # LiteRT has no first version.


def mean_times_count(m):
    means = m.op("MEAN", m.x, [1], table="Reducer")
    m.op("MUL", means, m.real(m.size(1, means)), table="Mul")


AS_A_VALUE = {
    "shape": lambda m: m.shape(m.x),
    "cast": lambda m: m.real(m.shape(m.x)),
    "divisor": lambda m: m.over(m.size()),
    "elements": lambda m: m.over(m.elements()),
    "sum": lambda m: m.over(m.ints("ADD", m.size(), [1], table="Add")),
    "half": lambda m: m.ints("FLOOR_DIV", m.size(), [2]),
    "less one": lambda m: m.ints("SUB", m.size(), [1], table="Sub"),
    "root": lambda m: m.op("SQRT", m.real(m.size())),
    "bound": lambda m: m.op("MINIMUM", m.x, m.real(m.size())),
    "filler": lambda m: m.op(
        "FILL", [1, 4], m.op("SQUEEZE", m.real(m.size()), table="Squeeze")
    ),
    "padding": lambda m: m.op("PADV2", m.x, [[0, 0], *[[1, 1]] * 3], m.real(m.size())),
    "index": lambda m: m.op("GATHER", TABLE, m.size(), table="Gather"),
    "channel": lambda m: m.op("GATHER", m.x, m.size(), table="Gather", axis=3),
    "rows of a table": lambda m: m.op("SLICE", TABLE, [0, 0], m.with_batch(None, 4)),
    "height of a slice": lambda m: m.strided(m.x, m.with_batch(None, None)),
    "height of a resize": lambda m: m.op(
        "RESIZE_BILINEAR", m.x, m.with_batch(None, 2), table="ResizeBilinear"
    ),
    "number of rows": lambda m: m.over(m.size(0, m.rows())),
    "moved": lambda m: m.over(m.size(1, m.swapped())),
    "after a new axis": lambda m: m.over(m.size(1, m.expanded(0))),
    "size of a constant": lambda m: m.over(m.size(0, m.ones(None, 4))),
    "power": lambda m: m.op(
        "REDUCE_PROD", m.op("FILL", m.size(), 2.0), [0], table="Reducer"
    ),
}
MIXING = {
    "count": lambda m: m.op("SUM", m.ones(None), [0], table="Reducer"),
    "share": lambda m: m.op("SOFTMAX", m.ones(None), table="Softmax", beta=1.0),
    "mean of rows": lambda m: m.op("MEAN", m.rows(), [0], table="Reducer"),
    "largest": lambda m: m.op("REDUCE_MAX", m.swapped(), [1], table="Reducer"),
    "product": lambda m: m.op(
        "BATCH_MATMUL",
        m.op("TRANSPOSE", m.rows(), [1, 0]),
        m.rows(),
        table="BatchMatMul",
    ),
    "tiles": lambda m: m.op("TILE", m.x, m.with_batch(1, None, 1, 1)),
    "square": lambda m: m.ones(None, None),
}
HARMLESS = {
    "height": lambda m: m.over(m.size(1)),
    "image": lambda m: m.over(m.ints("GATHER", m.shape(m.x), [3], table="Gather")),
    "elements of an image": lambda m: m.over(
        m.ints("FLOOR_DIV", m.elements(), m.size())
    ),
    "real quotient": lambda m: m.op(
        "MUL",
        m.x,
        m.op("DIV", m.real(m.elements()), m.real(m.size()), table="Div"),
        table="Mul",
    ),
    "width of rows": lambda m: m.over(m.size(1, m.rows())),
    "moved height": lambda m: m.over(m.size(0, m.swapped())),
    "new axis": lambda m: m.over(m.size(0, m.expanded(0))),
    "mean of a new axis": lambda m: m.op("MEAN", m.expanded(1), [1], table="Reducer"),
    "after a mean": mean_times_count,
    "reshape": lambda m: m.op(
        "SOFTMAX",
        m.op("RESHAPE", m.x, m.with_batch(None, -1)),
        table="Softmax",
        beta=1.0,
    ),
    "fill": lambda m: m.op("ADD", m.x, m.ones(None, *IMAGE), table="Add"),
    "tile": lambda m: m.op("TILE", TABLE[None], m.with_batch(None, 1, 2)),
    "broadcast": broadcast,
    "slice": lambda m: m.op("SLICE", m.x, [0, 1, 0, 0], m.with_batch(None, 2, 2, 4)),
    "strided": lambda m: m.strided(m.x, m.with_batch(None, 3)),
    "masked end": lambda m: m.strided(m.x, m.with_batch(None, None), endMask=2),
    "transposed convolution": transposed_convolution,
}


def saved(build, folder, batch=1):
    build(model := Model(batch))
    (path := folder / "model.tflite").write_bytes(model.to_bytes())
    return path


def assert_as_litert(client, path, images, **flags):
    model = tflite.convert(path, **flags)
    expected = tflite_runtimes.run(path.read_bytes(), {"t0": images})
    (name, actual), *others = client.run(model, {"t0": images}).outputs.items()
    assert not others
    wanted = np.atleast_1d(expected[name])
    assert actual.shape in (wanted.shape, (1, *wanted.shape))
    np.testing.assert_allclose(actual.reshape(wanted.shape), wanted, 1e-5, 1e-5)


@pytest.mark.parametrize("case", [*AS_A_VALUE, *MIXING])
def test_what_depends_on_the_batch_needs_it_fixed(client, tmp_path, case):
    path = saved((AS_A_VALUE | MIXING)[case], tmp_path)
    words = "mixes the images" if case in MIXING else "size of an open batch as a value"
    with pytest.raises(ModelError, match=f"{words}.*; --shape can fix the batch"):
        tflite.convert(path)
    assert_as_litert(client, path, IMAGES[:1], shapes=[("", (1, *IMAGE))])


@pytest.mark.parametrize("case", HARMLESS)
def test_sizes_that_leave_each_image_alone(client, tmp_path, case):
    assert_as_litert(client, saved(HARMLESS[case], tmp_path), IMAGES)


def test_a_batch_above_1_is_a_number(client, tmp_path):
    build = AS_A_VALUE["divisor"]
    assert_as_litert(client, saved(build, tmp_path, batch=3), IMAGES)
    shapes = [("", IMAGES.shape)]
    assert_as_litert(client, saved(build, tmp_path), IMAGES, shapes=shapes)
