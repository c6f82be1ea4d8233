"""Arrays go to C as they are, so one that C would misread is refused, never converted."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Keys = NDArray[np.uint64] | NDArray[np.int64]
Rows = NDArray[np.float32]
Doubles = NDArray[np.float64]

_KEY_TYPES = np.dtype(np.uint64), np.dtype(np.int64)


def _check_memory(name: str, array: object, types: tuple[np.dtype[Any], ...]) -> None:
    if not isinstance(array, np.ndarray):
        raise TypeError(f"{name}: expected a NumPy array, not {type(array).__name__}")
    if array.dtype not in types:
        wanted = " or ".join(map(str, types))
        raise TypeError(f"{name}: expected dtype {wanted}, not {array.dtype}; use .astype()")
    if not (array.flags.c_contiguous and array.flags.aligned):
        raise ValueError(f"{name}: expected a contiguous, aligned array in C order; use .copy()")


def check_keys(keys: Keys) -> None:
    _check_memory("keys", keys, _KEY_TYPES)
    if keys.ndim != 1:
        raise ValueError(f"keys: expected one dimension, not shape {keys.shape}")


def check_rows(name: str, rows: Rows | Doubles, count: int, width: int, dtype: type) -> None:
    _check_memory(name, rows, (np.dtype(dtype),))
    if rows.shape != (count, width) and (width != 1 or rows.shape != (count,)):
        raise ValueError(
            f"{name}: expected shape {(count, width)}, a row for each key, not {rows.shape}"
        )
