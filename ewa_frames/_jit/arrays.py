"""The kinds of array that kernels take."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Flags = NDArray[np.bool_]
Bitmap = NDArray[np.uint64]  # a flag for each row, lowest bit first, and then a spare word
Array = NDArray[Any]  # of whatever dtype the data came in: times, keys, or values that only move

# An empty array stands for an input that is not given.
NO_FLOATS: Floats = np.empty(0)
NO_INDICES: Indices = np.empty(0, np.int64)
NO_BITS: Bitmap = np.empty(0, np.uint64)
