"""Jobs of one, two and three ranks. MPI is slow to start, so one job runs all the checks."""

import pytest

from tests.distributed import checks
from tests.distributed.launching import launch


@pytest.mark.parametrize("ranks", [None, 2, 3])
def test_every_check_passes_on_every_rank(ranks, tmp_path):
    job = launch(ranks, "-m", checks.__name__, tmp_path)
    assert job.returncode == 0, job.stderr
    assert job.stdout.split() == list(checks.CHECKS)
