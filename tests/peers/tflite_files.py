"""Writes small .tflite models."""

import copy
from typing import Any

import flatbuffers
import numpy as np
import numpy.typing as npt
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers


def pack(model: schema.ModelT) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


class ModelFile:
    """Tensors are known by their indices, and are named t0, t1 and so on."""

    def __init__(self) -> None:
        self.graph = schema.SubGraphT()
        self.graph.tensors, self.graph.operators = [], []
        self.graph.inputs, self.graph.outputs = [], []
        self.model = schema.ModelT()
        self.model.version = 3
        self.model.subgraphs = [self.graph]
        self.model.buffers, self.model.operatorCodes = [schema.BufferT()], []

    def tensor(
        self,
        shape: npt.ArrayLike,
        dtype: str,
        scale: npt.ArrayLike | None = None,
        zero_point: int = 0,
        axis: int = 0,
    ) -> int:
        tensor = schema.TensorT()
        tensor.name = f"t{len(self.graph.tensors)}"
        tensor.shape = np.array(shape, np.int32)
        tensor.type = getattr(schema.TensorType, dtype.upper())
        if scale is not None and dtype != "float32":
            tensor.quantization = schema.QuantizationParametersT()
            tensor.quantization.scale = np.ravel(scale).astype(np.float32)
            tensor.quantization.zeroPoint = [zero_point] * np.size(scale)
            tensor.quantization.quantizedDimension = axis
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def input(self, tensor: int) -> int:
        self.graph.inputs.append(tensor)
        return tensor

    def constant(
        self,
        values: npt.NDArray[Any],
        scale: npt.ArrayLike | None = None,
        zero_point: int = 0,
        axis: int = 0,
    ) -> int:
        index = self.tensor(values.shape, values.dtype.name, scale, zero_point, axis)
        self.graph.tensors[index].buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT())
        self.model.buffers[-1].data = np.frombuffer(values.tobytes(), np.uint8)
        return index

    def integers(self, values: npt.ArrayLike) -> int:
        return self.constant(np.array(values, np.int32))

    def add(
        self,
        kind: str,
        inputs: list[int],
        outputs: int | list[int],
        options: str = "",
        **values: object,
    ) -> int:
        """Returns the first output. `options` is a table's name without "Options"."""
        code = schema.OperatorCodeT()
        code.builtinCode = getattr(schema.BuiltinOperator, kind)
        operator = schema.OperatorT()
        operator.opcodeIndex = len(self.model.operatorCodes)
        operator.inputs = inputs
        operator.outputs = [outputs] if isinstance(outputs, int) else outputs
        if options:
            table = f"{options}Options"
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, table)
            operator.builtinOptions = getattr(schema, f"{table}T")(**values)
        self.model.operatorCodes.append(code)
        self.graph.operators.append(operator)
        return int(operator.outputs[0])

    def add_custom(
        self, name: str, inputs: list[int], outputs: int | list[int], **options: float
    ) -> int:
        output = self.add("CUSTOM", inputs, outputs)
        self.model.operatorCodes[-1].customCode = name
        self.graph.operators[-1].customOptions = list(flexbuffers.Dumps(options))
        return output

    def to_bytes(self, code_fields: str = "both") -> bytes:
        """The outputs are the tensors that no operator reads.

        TensorFlow's converter fills "both" fields of an operator code, its early
        releases only the "old" one, and AI Edge Quantizer only the "new" one.
        """
        model = copy.deepcopy(self.model)
        for code in model.operatorCodes:
            if code_fields != "new":
                code.deprecatedBuiltinCode = min(code.builtinCode, 127)
            if code_fields == "old":
                code.builtinCode = 0
        read = {i for operator in self.graph.operators for i in operator.inputs}
        written = [i for operator in self.graph.operators for i in operator.outputs]
        model.subgraphs[0].outputs = [i for i in written if i not in read]
        return pack(model)
