"""Assembles a model from the nodes that a converter emits."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import numpy.typing as npt
from google.protobuf.message import Message

from qconv import v1
from qconv._tensors import Array, data_type_of, from_array, to_array
from qconv.importer.cut import needed_nodes
from qconv.importer.errors import ModelError, require

# The inputs of one Concatenate.
_MAX_JOINED = 80
_MAX_COPIES = 2**16

# The field of Node that holds each kind of layer.
_LAYER_FIELDS = {
    field.message_type.name: field.name
    for field in v1.Node.DESCRIPTOR.oneofs_by_name["layer"].fields
    if field.message_type
}


def layer_of(node: v1.Node) -> Message:
    layer: Message = getattr(node, node.WhichOneof("layer") or "")
    return layer


def fits_int32(values: Array) -> Array:
    wide = values.astype(np.float64)
    return np.asarray((wide >= -(2**31)) & (wide < 2**31))


def fits_float32(integers: Array) -> bool:
    """Whether all lie in the range in which float32 has every integer."""
    return bool((np.abs(integers.astype(np.float64)) <= 2**24).all())


def integer_bias(layer: v1.Conv | v1.FullyConnected) -> Array:
    """What `set_integer_bias` was given, as float64."""
    bias = to_array(layer.bias) if layer.HasField("bias") else layer.wide_bias or [0]
    return np.array(bias, np.float64)


def set_integer_bias(layer: v1.Conv | v1.FullyConnected, values: Array) -> None:
    """`values` are whole numbers of any size, in the units of the sums."""
    layer.ClearField("bias")
    layer.ClearField("wide_bias")
    if fits_int32(values).all():
        layer.bias.CopyFrom(from_array(values.astype(np.int32)))
    else:
        layer.wide_bias.extend(values.tolist())


def quantization(scales: npt.ArrayLike, zero_points: npt.ArrayLike) -> v1.Quantization:
    """From scalars or from one value per channel. Equal zero points become one."""
    zeros = np.ravel(zero_points).tolist()
    return v1.Quantization(
        scales=np.ravel(scales).tolist(),
        zero_points=zeros[:1] if len(set(zeros)) == 1 else zeros,
    )


def output_spec(
    dtype: npt.DTypeLike,
    quantized_as: v1.Quantization | None = None,
    clamp: tuple[int, int] | None = None,
) -> v1.OutputSpec:
    """A bound of `clamp` that is the type's own is left out."""
    spec = v1.OutputSpec(data_type=data_type_of(dtype), quantization=quantized_as)
    if clamp is not None:
        limits = np.iinfo(np.dtype(dtype).name)
        if clamp[0] > limits.min:
            spec.min = clamp[0]
        if clamp[1] < limits.max:
            spec.max = clamp[1]
    return spec


def table(
    input_dtype: npt.DTypeLike,
    output: v1.OutputSpec,
    function: Callable[[Array], Array],
) -> v1.Table:
    """Tabulates `function`, which maps quantized values to quantized values.

    It gets all 256 inputs as int64. Its results are clamped to the output's type.
    """
    first = np.iinfo(np.dtype(input_dtype).name).min
    dtype = "int8" if output.data_type == v1.DATA_TYPE_INT8 else "uint8"
    results = function(np.arange(first, first + 256, dtype=np.int64))
    entries = np.clip(results, np.iinfo(dtype).min, np.iinfo(dtype).max)
    return v1.Table(entries=entries.astype(dtype).tobytes(), output=output)


class GraphBuilder:
    def __init__(
        self, taken_names: Iterable[str] = (), *, wrap_sums: bool = False
    ) -> None:
        """`taken_names` are the source model's tensors, which new names avoid."""
        self.wrap_sums = wrap_sums
        self._taken = set(taken_names)
        self.inputs: list[v1.TensorInfo] = []
        self._nodes: list[v1.Node] = []

    def new_name(self, stem: str) -> str:
        """A name for a tensor that the source model does not have."""
        name, count = stem, 1
        while name in self._taken:
            count += 1
            name = f"{stem}_{count}"
        self._taken.add(name)
        return name

    def add_input(
        self,
        name: str,
        dtype: npt.DTypeLike,
        shape: Sequence[int],
        layout: v1.Layout = v1.LAYOUT_UNSPECIFIED,
        quantized_as: v1.Quantization | None = None,
    ) -> None:
        self.inputs.append(
            v1.TensorInfo(
                name=name,
                data_type=data_type_of(dtype),
                shape=shape,
                layout=layout,
                quantization=quantized_as,
            )
        )

    def add_node(self, layer: Message, inputs: Sequence[str], output: str) -> str:
        """Adds a layer, such as a v1.Conv, after its inputs. Returns `output`."""
        # A long concatenation goes in stages. Only the first one requantizes.
        while isinstance(layer, v1.Concatenate) and len(inputs) > _MAX_JOINED:
            parts = [
                inputs[start : start + _MAX_JOINED]
                for start in range(0, len(inputs), _MAX_JOINED)
            ]
            inputs = [
                self.add_node(layer, part, self.new_name(f"{output}/part"))
                for part in parts
            ]
        node = v1.Node(inputs=inputs, output=output)
        added = getattr(node, _LAYER_FIELDS[layer.DESCRIPTOR.name])
        added.CopyFrom(layer)
        # A bias stays wide where the runtime computes in floats, which never wrap.
        if isinstance(added, v1.Conv | v1.FullyConnected) and not added.wide_bias:
            is_integer = added.weights.data_type != v1.DATA_TYPE_FLOAT32
            is_static = not added.dynamic_quantization
            added.wrap_sums = self.wrap_sums and is_integer and is_static
        self._nodes.append(node)
        return output

    def add_chain(
        self, layers: Sequence[Message], inputs: Sequence[str], output: str
    ) -> str:
        """Adds layers of which each reads the one before. Returns `output`."""
        for layer in layers[:-1]:
            inputs = [self.add_node(layer, inputs, self.new_name(f"{output}/step"))]
        return self.add_node(layers[-1], inputs, output)

    def add_copies(self, source: str, counts: Iterable[tuple[int, int]]) -> str:
        """Repeats a tensor along axes, each with its count. Returns the result."""
        for axis, count in counts:
            require(count <= _MAX_COPIES, f"it makes more than {_MAX_COPIES} copies")
            name = self.new_name(f"{source}/tiled")
            source = self.add_node(v1.Concatenate(axis=axis), [source] * count, name)
        return source

    def build(self, outputs: Sequence[str]) -> v1.Model:
        """Leaves out the nodes and the inputs that no output depends on."""
        nodes = needed_nodes(
            self._nodes, lambda n: n.inputs, lambda n: [n.output], (), outputs
        )
        written = {node.output for node in nodes}
        for output in outputs:
            if output not in written:
                raise ModelError(
                    f"output: got {output!r}, expected a tensor that a node computes"
                )
        read = {name for node in nodes for name in node.inputs}
        return v1.Model(
            inputs=[info for info in self.inputs if info.name in read],
            nodes=nodes,
            outputs=dict.fromkeys(outputs),
            format_version=1,
        )
