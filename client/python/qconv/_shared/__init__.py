"""Tensors in shared memory: the caller's own, and those that a run moves there."""
