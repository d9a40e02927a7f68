import re

from tests.distributed.launching import launch


def test_the_example_learns_and_resumes(tmp_path):
    def run(ranks, epochs):
        path = tmp_path / "run.safetensors"
        return launch(ranks, "examples/data_parallel.py", "--checkpoint", path, "--epochs", epochs)

    assert "ranks: 2" in run(2, 1).stdout
    resumed = run(2, 2)
    assert resumed.returncode == 0, resumed.stderr
    assert "at step 79\nepoch 2/2, step 100" in resumed.stdout
    assert float(re.search(r"test accuracy: (.*)% on 1,000 images", resumed.stdout)[1]) > 70
    alone = run(None, 3)
    assert alone.returncode == 1
    assert "it is from a job of size 2, and this one has size 1" in alone.stderr


def test_the_benchmark_reports_an_efficiency():
    job = launch(2, "benchmarks/scaling.py", "--batch", 2, "--pixels", 32, "--turns", 1)
    assert re.search(r"Scaling efficiency: \d+%", job.stdout), job.stderr


def test_the_trainer_on_two_ranks(tmp_path):
    job = launch(2, "tests/distributed/trained.py", tmp_path)
    assert job.stdout.count("passed") == 2, job.stderr
