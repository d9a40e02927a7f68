"""However a rank is lost, the job ends with a non-zero status, and its checkpoint resumes."""

import functools

import pytest

from tests.distributed.launching import launch

pytestmark = pytest.mark.xdist_group("failures")

CHECKPOINT = "run.safetensors"
OUT_OF_STEP = "rank 0 is averaging gradients in backward, but rank 1 is exiting"


def train(folder, fault):
    return launch(2, "-m", "tests.distributed.faulty", folder / CHECKPOINT, fault)


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    job = train(tmp_path_factory.mktemp("whole"), "none")
    assert (job.returncode, job.stderr) == (0, "")
    return job.stdout.removeprefix("from step 0:")


@pytest.fixture(scope="module")
def resume(tmp_path_factory):
    @functools.cache  # faults that leave the very same bytes need only one more job
    def run(checkpoint):
        folder = tmp_path_factory.mktemp("resumed")
        (folder / CHECKPOINT).write_bytes(checkpoint)
        return train(folder, "none")

    return run


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("raises", "ValueError: a bad batch\nrank 1 raised ValueError"),
        ("returns", OUT_OF_STEP),
        ("exits", OUT_OF_STEP),
        ("exits beside a child", OUT_OF_STEP),
        ("skips the exit handlers", ""),
        ("is interrupted", "rank 1 raised KeyboardInterrupt"),
        ("is killed", ""),
        ("is stuck", "rank 0 waited 600 s for the others while averaging gradients"),
        ("is stuck in an exchange", "rank 0 waited 600 s for the others while exchanging data"),
    ],
)
def test_losing_a_rank_ends_the_job_and_it_resumes(tmp_path, weights, resume, fault, message):
    job = train(tmp_path, fault)
    assert job.returncode != 0
    assert message in job.stderr
    assert "from step" not in job.stdout
    assert [each.name for each in tmp_path.iterdir()] == [CHECKPOINT]
    resumed = resume((tmp_path / CHECKPOINT).read_bytes())
    assert (resumed.returncode, resumed.stdout) == (0, f"from step 4:{weights}")


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("exits with a message", "rank 0 is in init_process_group, but rank 1 is exiting"),
        ("is killed", ""),
        ("is stuck", "Timeout (0:00:02)"),
    ],
)
def test_losing_a_rank_before_it_joins_ends_the_job(tmp_path, fault, message):
    job = train(tmp_path, f"{fault} before joining")
    assert job.returncode != 0
    assert message in job.stderr


def test_a_job_that_never_joins_ends_well():
    job = launch(2, "-c", "import typedtensor.distributed")
    assert (job.returncode, job.stderr) == (0, "")
