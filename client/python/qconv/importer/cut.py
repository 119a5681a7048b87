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


def dependents(
    nodes: Sequence[_Node],
    reads: Callable[[_Node], Iterable[str]],
    writes: Callable[[_Node], Iterable[str]],
    sources: Iterable[str],
) -> set[str]:
    """`sources`, and the tensors that are computed from any of them."""
    found = set(sources)
    for node in nodes:
        if not found.isdisjoint(reads(node)):
            found.update(writes(node))
    return found


def backbone(
    nodes: Sequence[_Node],
    reads: Callable[[_Node], Iterable[str]],
    writes: Callable[[_Node], Iterable[str]],
    outputs: Iterable[str],
    usable: Collection[str],
) -> list[str]:
    """The last `usable` tensors on each way to `outputs`, in the graph's order."""
    wanted = set(outputs)
    for node in reversed(nodes):
        if any(name in wanted and name not in usable for name in writes(node)):
            wanted.update(reads(node))
    written = (name for node in nodes for name in writes(node))
    return [name for name in written if name in wanted and name in usable]
