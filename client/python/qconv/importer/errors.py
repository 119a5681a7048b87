"""Why a model cannot be imported."""

from collections.abc import Iterator
from contextlib import contextmanager

from qconv._errors import printable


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


class UnsupportedNodes:
    """Collects every node that cannot be converted, for one message."""

    def __init__(self) -> None:
        self._lines: list[str] = []

    def __len__(self) -> int:
        return len(self._lines)

    def add(self, operator: str, node: str, reason: str = "") -> None:
        """`node` is the node's name or, if it has none, that of its output."""
        line = f"  {operator} at {node!r}"
        self._lines.append(f"{line}: {reason}" if reason else line)

    @contextmanager
    def collect(self, operator: str, node: str) -> Iterator[None]:
        """Records an UnsupportedError from its body, and goes on."""
        try:
            yield
        except UnsupportedError as error:
            self.add(operator, node, str(error))

    def check(self) -> None:
        """Raises a ModelError if there are any."""
        if count := len(self._lines):
            head = f"{count} unsupported node{'s' if count > 1 else ''}:"
            hint = "--from and --to cut the graph at tensors, to leave them out."
            raise ModelError(head, *self._lines, hint)
