"""LAPACK's solver for a few eigenpairs, in a form that threads can run side by side.

NumPy lacks it, and SciPy's wrapper keeps Python's lock. So this calls the routine that SciPy
exports for compiled code.
"""

import ctypes
import functools
from typing import Any

import numpy as np


def top_eigenpairs(matrix: Any, count: int) -> tuple[np.ndarray, np.ndarray] | None:
    """Of a finite symmetric matrix: `count` decreasing eigenvalues, and their vectors as rows.

    None if LAPACK finds too few, as it may among many equal eigenvalues.
    """
    d, real = len(matrix), matrix.dtype.type
    values, vectors = np.empty(d, real), np.empty((d, d), real)
    work, (whole_work, support) = np.empty(64 * d, real), np.empty((2, 10 * d), np.int64)
    # On a little-endian machine, these serve LAPACK builds of either integer width.
    n, first, found, info, room, whole_room = np.array(
        [[d], [d - count + 1], [0], [0], [len(work)], [len(whole_work)]], np.int64
    )
    (job, which, triangle), zero = np.array([[b"V"], [b"I"], [b"L"]]), np.zeros(1, real)
    given = job, which, triangle, n, np.array(matrix, order="C"), n, zero, zero, first, n, zero
    filled = found, values, vectors, n, support, work, room, whole_work, whole_room, info
    _routine({np.float64: "dsyevr", np.float32: "ssyevr"}[real])(
        *(x.ctypes.data for x in (*given, *filled))
    )
    if info[0] or found[0] != count:
        return None
    return values[count - 1 :: -1], vectors[count - 1 :: -1].copy()


@functools.cache
def _routine(name: str) -> Any:
    from scipy import LowLevelCallable
    from scipy.linalg import cython_lapack

    routine = LowLevelCallable.from_cython(cython_lapack, name)
    unwrap = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = unwrap(("PyCapsule_GetPointer", ctypes.pythonapi))
    signature = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 21)
    return signature(address(routine.function, routine.signature.encode()))
