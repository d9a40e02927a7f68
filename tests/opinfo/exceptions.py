"""The samples on which we may differ from PyTorch. An entry that excuses nothing fails."""

from typing import NamedTuple


class Excuse(NamedTuple):
    op: str  # as in the test's id; without a variant's suffix it covers every variant
    pattern: str  # a regular expression, searched for in the line that reports the failure
    reason: str

    def covers(self, name):
        return name == self.op or name.startswith(f"{self.op}.")


_TIES = "which of several equal elements comes first is unspecified, and PyTorch's sort is unstable"
_TRIGAMMA = "PyTorch's trigamma is good to only nine digits in float64; SciPy's is to all"
_BESSEL = "PyTorch's is good to as few as five digits in float64; SciPy's is to all"
# The dtypes whose samples hold ties. The others keep the indices under test.
_COARSE = r"\((bool|u?int\d+|b?float16)"


EXCUSES: list[Excuse] = [
    Excuse(
        "nn.functional.hardsigmoid",
        r"float64.*: gradient 0",
        "PyTorch's gradient is 1/6 rounded to float32, even in float64",
    ),
    Excuse("argsort", rf"{_COARSE}\[8000\]\): result 0", _TIES),
    Excuse("sort", rf"{_COARSE}\[8000\]\): result 1", _TIES),
    Excuse("mode", rf"{_COARSE}\[3000\]\): result 1", _TIES),
    Excuse("topk", rf"{_COARSE}.*: result 1", _TIES),
    Excuse("kthvalue", rf"{_COARSE}.*: result 1", _TIES),
    Excuse("msort", rf"{_COARSE}\[8000\]\): gradient 0", _TIES),
    *(
        Excuse(name, r"\(u?int8.*: result 0", "PyTorch's areas overflow before they become floats")
        for name in ("trapz", "trapezoid", "cumulative_trapezoid")
    ),
    Excuse(
        "as_strided.partial_views",
        r"storage_offset=0\): result 0",
        "our copy of the sample has lost the elements before it, from which the offset counts",
    ),
    *[
        Excuse(f"special.{name}", r"\(float64.*: result 0", _BESSEL)
        for name in ("airy_ai", "bessel_j0", "bessel_j1", "bessel_y0", "bessel_y1")
    ],
    Excuse(
        "cov",
        r"complex128.*correction=2.*: result 0 is \(inf\+nanj\)",
        "with no degrees of freedom left, PyTorch divides a rounding error by zero",
    ),
    Excuse(
        "multinomial",
        r"\[16777217\].*: accepted",
        "PyTorch stops at 2**24 weights, which float32 can number. We draw in float64",
    ),
    Excuse("digamma", r"float64.*: gradient 0", _TRIGAMMA),
    Excuse("special.polygamma", r"float64.*, 1\): result 0", _TRIGAMMA),
    Excuse("polygamma", r"float64.*, 1\): result 0", _TRIGAMMA),
]
