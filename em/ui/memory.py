"""Estimating the memory that an object graph retains."""

import gc
import sys
from types import FunctionType, ModuleType

import numpy as np
import pyarrow as pa

# These belong to the program, and their referents reach every global.
_SHARED_TYPES = (type, ModuleType, FunctionType)


def measure_size(root: object) -> int:
    """Return the bytes reachable from `root`, counting each object and each buffer once."""
    # Holding the visited objects stops another thread's new objects from reusing their ids.
    visited: dict[int, object] = {}
    pending = [root]
    byte_count = 0
    while pending:
        item = pending.pop()
        if id(item) in visited or isinstance(item, _SHARED_TYPES):
            continue
        visited[id(item)] = item
        if isinstance(item, np.ndarray):
            byte_count += _measure_array(item)
            pending.append(item.base)
        elif isinstance(item, pa.Array | pa.ChunkedArray):
            byte_count += item.get_total_buffer_size()
        else:
            # pandas objects report their buffers, which the traversal reaches anyway.
            is_pandas = type(item).__module__.startswith("pandas")
            byte_count += object.__sizeof__(item) if is_pandas else sys.getsizeof(item)
            pending.extend(gc.get_referents(item))
    return byte_count


def _measure_array(array: np.ndarray) -> int:
    """Return the bytes of `array` that its `base` does not account for."""
    if isinstance(array.base, np.ndarray | bytes | pa.Array | pa.ChunkedArray):
        return sys.getsizeof(array)
    if array.dtype != object or not array.size:
        return array.nbytes
    sample = array.flat[:: max(1, array.size // 100)]
    return array.nbytes + array.size * sum(map(sys.getsizeof, sample)) // len(sample)
