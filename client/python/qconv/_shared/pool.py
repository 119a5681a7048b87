"""The shared memory objects that one client's runs take turns in."""

import os
import shutil
import threading
import weakref
from dataclasses import dataclass

import numpy as np

from qconv._shared.objects import FOLDER, SharedObject, create_object
from qconv._tensors import Array

# Each takes a file descriptor here and in the server.
_MAX_BLOCKS = 64
_MAX_BYTES = 1 << 30
# Other programs need /dev/shm too, and a container's is small.
_MAX_SHARE_OF_FOLDER = 0.25
# For results to keep. A caller that collects more gets copies, which cost less
# than new objects.
_MAX_KEPT_BLOCKS = 8

_forks = 0


def _count_fork() -> None:
    global _forks
    _forks += 1


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_count_fork)


@dataclass(eq=False, slots=True)
class Block:
    """An object that one run at a time has its tensors in."""

    object: SharedObject
    writable: Array
    # The read-only array that the latest run and its results are views of.
    lease: "weakref.ref[Array]"
    # A child that was forked since may hold results in it, unseen from here.
    forks: int
    # Whether the server is known to have finished with it. After a deadline or a
    # lost connection it never is.
    is_settled: bool = False

    @property
    def is_reusable(self) -> bool:
        return self.is_settled and self.forks == _forks


def _lease_of(object: SharedObject) -> Array:
    # Through a memoryview, so that it does not pass for a caller's shared_array.
    return np.frombuffer(memoryview(object).toreadonly(), np.uint8)


class Pool:
    """Thread-safe."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._blocks: list[Block] = []
        self._max_bytes = _MAX_BYTES

    def take(self, size: int) -> tuple[Block, Array] | None:
        """A block, which is taken while the array or a view of it lasts.

        Returns None at the pool's limits. Raises OSError if /dev/shm fails.
        """
        with self._lock:
            for block in self._blocks:
                is_free = block.lease() is None and block.is_reusable
                if is_free and len(block.object) >= size:
                    lease = _lease_of(block.object)
                    block.lease, block.is_settled = weakref.ref(lease), False
                    return block, lease
            return self._grow(size)

    def may_keep(self) -> bool:
        """Whether one more result may keep its block."""
        kept = [
            len(block.object)
            for block in self._blocks
            if block.is_settled and block.lease() is not None
        ]
        return len(kept) < _MAX_KEPT_BLOCKS and sum(kept) < self._max_bytes / 2

    def clear(self) -> None:
        """A block that is taken goes with its last view."""
        with self._lock:
            self._blocks = []

    def _grow(self, size: int) -> tuple[Block, Array] | None:
        # The others are too small, or spoiled.
        self._blocks = [block for block in self._blocks if block.lease() is not None]
        if len(self._blocks) >= _MAX_BLOCKS:
            return None
        share = int(shutil.disk_usage(FOLDER).total * _MAX_SHARE_OF_FOLDER)
        self._max_bytes = min(_MAX_BYTES, share)
        if size + sum(len(block.object) for block in self._blocks) > self._max_bytes:
            return None
        object = create_object(size)
        lease = _lease_of(object)
        block = Block(
            object, np.frombuffer(object, np.uint8), weakref.ref(lease), _forks
        )
        self._blocks.append(block)
        return block, lease
