"""The op table through the CUDA backend. `--device cuda` runs tests/test_table.py on hardware."""

import pytest

from tests.support.reference import check_row
from tests.support.rows import tables

ROWS = [
    pytest.param(row, id=f"{name}: {row}")
    for name, rows in tables().items()
    for row in rows
    if row.error is None  # the rules refuse these before any device is involved
]


@pytest.mark.parametrize("row", ROWS)
def test_row(row, stand_in):
    # On the second GPU, so that work which strays to the default one is refused.
    check_row(row, "cuda:1")
