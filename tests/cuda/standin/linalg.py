"""cupyx.scipy.linalg. It does not load without cuBLAS, so signatures are read from its source."""

import re
from functools import partial
from pathlib import Path

import cupyx
import numpy as np
import scipy.linalg

from tests.cuda.standin import arrays
from tests.cuda.standin.signatures import parsed


def _as_declared(name):
    """A function with the parameters that CuPy's has."""
    source = (Path(cupyx.__file__).parent / "scipy" / "linalg" / f"_{name}.py").read_text()

    def function(): ...

    function.__signature__ = parsed(
        " ".join(re.search(rf"(?s)def {name}\(.*?\)", source)[0].split())
    )
    return function


_SOLVE_TRIANGULAR = _as_declared("solve_triangular")


def _solve_each(a, b, **options):
    if a.shape[:-2] != b.shape[:-2] or not b.size:
        raise ValueError("incompatible batch count")
    one = partial(scipy.linalg.solve_triangular, check_finite=False, **options)
    return np.vectorize(one, signature="(n,n),(n,k)->(n,k)")(a, b)


def solve_triangular(*args, **kwargs):
    return arrays.call(_SOLVE_TRIANGULAR, "solve_triangular", _solve_each, args, kwargs)
