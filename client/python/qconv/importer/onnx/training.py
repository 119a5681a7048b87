"""Takes out what training code leaves in a graph, and inference has no use for."""

import math
from collections.abc import Hashable, Sequence

import onnx

from qconv.importer.onnx.operators.curves import COMPARISONS
from qconv.importer.onnx.source import Node, stored_constants

_BROADCASTING = {"Add", "Sub", "Mul", "Div", *COMPARISONS}
_PER_ELEMENT = _BROADCASTING | {
    *["Abs", "And", "Cast", "Clip", "Exp", "HardSigmoid", "Identity", "Max", "Min"],
    *["Neg", "Not", "Or", "Pow", "Relu", "Sigmoid", "Sign", "Softsign", "Tanh"],
    "Where",
}


class _Expressions:
    """Tells which tensors have one value: exporters repeat and copy some."""

    def __init__(self, model: onnx.ModelProto, nodes: Sequence[Node]) -> None:
        self._numbers: dict[str, int] = {}
        self._writers: dict[int, Node] = {}
        self._known: dict[Hashable, int] = {}
        self._scalars = {self.number("")}
        for name, tensor in stored_constants(model).items():
            if math.prod(tensor.dims) == 1:
                value = onnx.TensorProto()
                value.CopyFrom(tensor)
                value.ClearField("name")
                self._scalars.add(self._define(name, value.SerializeToString()))
        for node in nodes:
            inputs = tuple(map(self.number, node.inputs))
            if node.op == "Identity" and inputs:
                self._numbers[node.output] = inputs[0]
            elif node.op in _PER_ELEMENT or node.op in ("Expand", "Shape"):
                attributes = (a.SerializeToString() for a in node.proto.attribute)
                number = self._define(node.output, (node.op, inputs, *attributes))
                self._writers.setdefault(number, node)
                if node.op in _PER_ELEMENT and self._scalars.issuperset(inputs):
                    self._scalars.add(number)

    def _define(self, name: str, key: Hashable) -> int:
        return self._numbers.setdefault(
            name, self._known.setdefault(key, len(self._known))
        )

    def number(self, name: str) -> int:
        """The same for tensors that are computed alike."""
        return self._define(name, name)

    def writer(self, name: str, op: str) -> Node | None:
        node = self._writers.get(self.number(name))
        return node if node and node.op == op else None

    def sources(self, name: str) -> set[int]:
        """The tensors that it is a function of, element by element, with scalars."""
        common: dict[int, set[int]] = {}
        wanted = self.number(name)
        # Writers are in the order of the graph.
        for number, node in self._writers.items():
            if node.op in _PER_ELEMENT and number not in self._scalars:
                inputs = set(map(self.number, node.inputs)) - self._scalars
                each = (common.get(i, {i}) for i in inputs)
                common[number] = {number} | set.intersection(*each)
            if number == wanted:
                break
        return common.get(wanted, {wanted})

    def is_sign(self, name: str) -> bool:
        """Or a choice between two scalars, or a multiple of either."""
        if product := self.writer(name, "Mul"):
            factors = [n for n in product.inputs if self.number(n) not in self._scalars]
            name = factors[0] if len(factors) == 1 else name
        choice = self.writer(name, "Where")
        if choice and self._scalars.issuperset(map(self.number, choice.inputs[1:])):
            return True
        return self.writer(name, "Sign") is not None


def _without_estimator(node: Node, expressions: _Expressions) -> Node | None:
    """(sign(x) - f(x)) + f(x) has the value of the sign, and the gradient of f."""
    for first, second in (node.inputs, node.inputs[::-1]):
        difference = expressions.writer(first, "Sub")
        if not difference:
            continue
        sign, smooth = difference.input(0), difference.input(1)
        if (
            expressions.number(smooth) == expressions.number(second)
            and expressions.is_sign(sign)
            and expressions.sources(sign) & expressions.sources(smooth)
        ):
            return node.derived("Identity", [sign], node.output)
    return None


def _without_expansion(node: Node, expressions: _Expressions) -> Node | None:
    """x + y.expand_as(x) is x + y, at any size."""
    for index in (0, 1):
        expansion = expressions.writer(node.input(index), "Expand")
        shape = expansion and expressions.writer(expansion.input(1), "Shape")
        other = expressions.number(node.input(1 - index))
        if (
            expansion
            and shape
            and not shape.attributes
            and expressions.number(shape.input(0)) == other
        ):
            inputs = list(node.inputs)
            inputs[index] = expansion.input(0)
            return node.changed(inputs=inputs)
    return None


def simplify(model: onnx.ModelProto, nodes: Sequence[Node]) -> list[Node]:
    """The result still has the nodes that it makes needless."""
    expressions = _Expressions(model, nodes)
    result = []
    for node in nodes:
        simpler = None
        if node.op in _BROADCASTING and len(node.inputs) == 2:
            simpler = _without_expansion(node, expressions)
            if node.op == "Add":
                simpler = simpler or _without_estimator(node, expressions)
        result.append(simpler or node)
    return result
