"""Cuts a graph at named tensors."""

import difflib
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from typing import TypeVar

from qconv.importer.errors import ModelError

_Node = TypeVar("_Node")


def check_names(
    flag: str, names: Sequence[str], known: Collection[str], kind: str = "a tensor"
) -> None:
    """Raises a ModelError unless `names` are distinct tensors of the model."""
    for index, name in enumerate(names):
        if name in names[:index]:
            raise ModelError(f"{flag}: got {name!r} twice, expected it once")
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            hint = f", such as {close[0]!r}" if close else ""
            raise ModelError(
                f"{flag}: got {name!r}, expected {kind} of the model{hint}"
            )


def needed_nodes(
    nodes: Sequence[_Node],
    reads: Callable[[_Node], Iterable[Hashable]],
    writes: Callable[[_Node], Iterable[Hashable]],
    inputs: Iterable[Hashable],
    outputs: Iterable[Hashable],
) -> list[_Node]:
    """The nodes that compute `outputs` when `inputs` are given.

    Each node comes after those it reads from, in `nodes` and in the result.
    """
    given = set(inputs)
    wanted = set(outputs) - given
    needed = []
    for node in reversed(nodes):
        if not wanted.isdisjoint(writes(node)):
            needed.append(node)
            wanted.update(set(reads(node)) - given)
    return needed[::-1]
