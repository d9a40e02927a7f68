import os
import sys
from datetime import timedelta

import pytest

import typedtensor.distributed as dist
from tests.distributed.launching import launch
from typedtensor.distributed import _job, _launcher

JOIN = "import typedtensor as tt, typedtensor.distributed as dist; dist.init_process_group(); "
WITHOUT_MPI4PY = "import sys; sys.modules['mpi4py'] = None; "


def test_with_no_launcher_a_script_is_one_rank_and_needs_no_mpi():
    show = "print(dist.get_rank(), dist.get_local_rank(), dist.get_world_size())"
    assert launch(None, "-c", WITHOUT_MPI4PY + JOIN + show).stdout == "0 0 1\n"


def test_under_a_launcher_it_says_what_to_install():
    job = launch(2, "-c", WITHOUT_MPI4PY + JOIN)
    assert job.returncode != 0
    assert 'pip install ".[mpi]"' in job.stderr
    assert "atexit" not in job.stderr


def test_the_launcher_of_another_mpi_is_noticed():
    job = launch(None, "-c", JOIN, OMPI_COMM_WORLD_SIZE="2")
    assert job.returncode != 0
    assert "the launcher started 2 processes, but MPI sees 1" in job.stderr


@pytest.mark.parametrize(
    ("ranks", "options", "left"),
    [
        (2, ["-pmi-port"], {"SLURM_STEP_NUM_TASKS": "1", "PMI_SIZE": "1", "PMI_FD": "99"}),
        (2, [], {"SLURM_STEP_NUM_TASKS": "4", "OMPI_COMM_WORLD_SIZE": "1", "WORLD_SIZE": "8"}),
        (1, [], {"SLURM_STEP_NUM_TASKS": "4", "PMIX_NAMESPACE": "slurm.pmix.7.0"}),
    ],
)
def test_variables_left_by_another_launcher_do_not_change_the_job(ranks, options, left):
    check = f"assert dist.get_world_size() == {ranks}"
    job = launch(ranks, "-c", JOIN + check, options=options, **left)
    assert job.returncode == 0, job.stderr


@pytest.mark.parametrize("before", ["", WITHOUT_MPI4PY])
def test_a_size_that_mpi_does_not_bear_out_is_named(before):
    job = launch(None, "-c", before + JOIN, PMI_SIZE="1", PMI_FD="99", SLURM_STEP_NUM_TASKS="4")
    assert job.returncode != 0
    assert "SLURM_STEP_NUM_TASKS=4. If that is left over" in job.stderr


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ("", True),
        ("PMI_SIZE=1 PMI_RANK=0 WORLD_SIZE=1", True),
        ("PMIX_RANK=0 PMIX_NAMESPACE=slurm.pmix.7.0", True),
        ("PMIX_RANK=0 PMIX_NAMESPACE=prterun@1", False),
        ("PMI_SIZE=1 PMI_RANK=0 OMPI_COMM_WORLD_SIZE=2", False),
        ("PMI_SIZE=1 PMI_RANK=1", False),
        ("PMI_SIZE=1 PALS_RANKID=0", False),
        ("PMI_RANK=0", False),
    ],
)
def test_in_a_slurm_step_of_one_task_only_a_lone_process_skips_mpi(
    variables, expected, monkeypatch
):
    pairs = (each.split("=") for each in ["SLURM_STEP_NUM_TASKS=1", *variables.split()])
    monkeypatch.setattr(os, "environ", dict(pairs))
    monkeypatch.delitem(sys.modules, "mpi4py.MPI", raising=False)
    assert _launcher.is_alone() == expected


@pytest.mark.parametrize("name", ["TORCHELASTIC_RUN_ID", "WORLD_SIZE"])
def test_slurm_does_not_hide_a_launcher_without_mpi(name, monkeypatch):
    monkeypatch.setattr(os, "environ", {"SLURM_STEP_NUM_TASKS": "1", name: "2"})
    with pytest.raises(RuntimeError, match=f"not by torchrun .* has {name}=2"):
        _launcher.is_alone()


def test_mistakes_in_joining_are_explained(monkeypatch):
    monkeypatch.setattr(_job, "_group", None)
    with pytest.raises(RuntimeError, match=r"init_process_group\(\) first"):
        dist.get_rank()
    with pytest.raises(ValueError, match='the only backend is "mpi"'):
        dist.init_process_group("nccl")
    with pytest.raises(TypeError, match="timedelta"):
        dist.init_process_group(timeout=60)
    with pytest.raises(ValueError, match="must be positive"):
        dist.init_process_group(timeout=timedelta())
    monkeypatch.setenv("TORCHELASTIC_RUN_ID", "none")
    with pytest.raises(RuntimeError, match="not by torchrun"):
        dist.init_process_group()


@pytest.mark.parametrize(
    ("before", "variable", "expected"),
    [
        ("", None, "max(1, alone // 2)"),
        ("", "3", "3"),
        ("tt.set_num_threads(alone + 1); ", None, "alone + 1"),
    ],
)
def test_ranks_share_the_cores_unless_told_otherwise(before, variable, expected):
    script = f"import typedtensor as tt; alone = tt.get_num_threads(); {before}{JOIN}"
    job = launch(
        2, "-c", script + f"assert tt.get_num_threads() == {expected}", OMP_NUM_THREADS=variable
    )
    assert job.returncode == 0, job.stderr


def test_a_share_follows_binding_and_quotas():
    left, right = set(range(8)), set(range(8, 16))
    assert _job.share_of(left, 8, [left] * 3) == 2
    assert _job.share_of(left, 8, [left, right]) == 8
    assert _job.share_of(left, 8, [left, left, right, right]) == 4
    assert _job.share_of(left, 4, [left, right]) == 2
    assert _job.share_of({0}, 1, [{0}] * 4) == 1
