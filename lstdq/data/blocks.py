"""Passes over the data go block by block, so that their memory does not grow with it."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from lstdq.base.checks import Array

_CACHED = 1 << 16  # numbers: half a megabyte
_SMALL_PRODUCT = 1_000_000  # multiplications, up to which OpenBLAS uses a quicker kernel


def spans(T: int, width: int, work: int = 1, least: int = 1024) -> Iterator[slice]:
    """Cut T samples of `width` numbers, and `work` multiplications a product, into blocks."""
    step = max(min(_CACHED // width, _SMALL_PRODUCT // work), least)
    return (slice(start, min(start + step, T)) for start in range(0, T, step))


@contextmanager
def unbuffered() -> Iterator[None]:
    """Keep NumPy from copying a block's rows, as it does to any shorter than its buffer."""
    usual = np.setbufsize(256)
    try:
        yield
    finally:
        np.setbufsize(usual)


def padded(width: int, length: int) -> Array:
    """Return a buffer whose rows do not all compete for the same lines of the cache."""
    return np.empty((width, (length + 15) // 16 * 16 + 8))[:, :length]
