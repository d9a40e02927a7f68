"""Every row of the op table, against PyTorch."""

import re

import pytest

import typedtensor as tt
from tests.support.reference import check_row, run_ours
from tests.support.rows import tables

ROWS = [pytest.param(row, id=f"{name}: {row}") for name, rows in tables().items() for row in rows]


@pytest.mark.parametrize("row", ROWS)
def test_row(row, device):
    if row.error is None:
        check_row(row, device)
    else:
        with pytest.raises((tt.DTypeError, tt.ShapeError), match=re.escape(row.error)):
            run_ours(row, device)
