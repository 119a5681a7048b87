"""Why a model cannot be imported."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from qconv._errors import printable

# What is left out of every format, and so is refused in the same words.
NO_CONTROL_FLOW = "control flow is not supported"
NO_16_BITS = "16-bit activations are not supported"
NO_RECURRENCE = "recurrent layers are not supported"
ONLY_1D_AND_2D = "3-D convolution and pooling are not supported"

# Reasons that differ only in the tensor that they start with have one cause.
_LEADING_NAME = re.compile(r"^'[^']*'")


class ModelError(Exception):
    """The command prints the message after the file's name, and fails."""

    def __init__(self, *lines: str) -> None:
        """The lines may quote the model, which can hold any character."""
        super().__init__("\n".join(map(printable, lines)))


class UnsupportedError(Exception):
    """One node cannot be converted. The message, if any, says what about it."""


def require(condition: object, reason: str) -> None:
    if not condition:
        raise UnsupportedError(reason)


class UnsupportedNodesError(ModelError):
    """The model is sound, but some of its nodes cannot be converted."""

    def __init__(self, lines: Iterable[str], refused: Iterable[str]) -> None:
        super().__init__(*lines)
        # The tensors that could not be computed.
        self.refused = set(refused)
        # The last tensors before those, which the format's converter finds.
        self.backbone: list[str] = []


class UnsupportedNodes:
    """Collects every node that cannot be converted, to name each cause once."""

    def __init__(self) -> None:
        self._by_cause: dict[str, list[tuple[str, str, str]]] = {}

    def __len__(self) -> int:
        return sum(map(len, self._by_cause.values()))

    def add(self, operator: str, node: str, reason: str = "") -> None:
        """`node` is the node's name or, if it has none, that of its output."""
        cause = _LEADING_NAME.sub("", reason) or operator
        self._by_cause.setdefault(cause, []).append((operator, node, reason))

    @contextmanager
    def collect(self, operator: str, node: str) -> Iterator[None]:
        """Records an UnsupportedError from its body, and goes on."""
        try:
            yield
        except UnsupportedError as error:
            self.add(operator, node, str(error))

    def check(self, refused: Iterable[str]) -> None:
        """Raises an UnsupportedNodesError if there are any."""
        if not (count := len(self)):
            return
        lines = [f"{count} unsupported node{'s' if count > 1 else ''}:"]
        for (operator, node, reason), *others in self._by_cause.values():
            line = f"  {operator} at {node!r}"
            if others:
                line += f" and {len(others)} more"
            if kinds := sorted({other for other, _, _ in others} - {operator}):
                line += f", also {', '.join(kinds)}"
            lines.append(f"{line}: {reason}" if reason else line)
        raise UnsupportedNodesError(lines, refused)
