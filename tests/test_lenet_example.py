import re
import runpy
import sys

import pytest

from tests.support.checker import ROOT
from tests.support.idx import write_mnist

EXAMPLES = ROOT / "examples"


@pytest.fixture
def lenet(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["lenet.py", *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / "lenet.py"), run_name="__main__")
        return capsys.readouterr()

    return run


def test_it_learns_from_the_sample(lenet, device):
    output = lenet("--epochs", 2, "--device", device)
    assert "epoch 2/2" in output.err
    assert float(re.fullmatch(r"test accuracy: (.*)% on 1,000 images\n", output.out)[1]) > 65


def test_the_seed_decides_the_run_on_gzipped_and_plain_files_alike(lenet, tmp_path):
    write_mnist(tmp_path / "plain")
    write_mnist(tmp_path / "gzipped", gzipped=True)

    def last_loss(folder, seed):
        output = lenet("--data", tmp_path / folder, "--seed", seed, "--epochs", 5)
        assert output.out.endswith("on 7 images\n")
        return re.findall(r"loss ([\d.]+)", output.err)[-1]

    assert last_loss("plain", 1) == last_loss("gzipped", 1) != last_loss("plain", 2)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.unlink(), "error: found no t10k-images"),
        (lambda path: path.write_bytes(path.read_bytes()[:-50]), "error: .*t10k-images.* damaged"),
        (lambda path: path.write_text("nonsense"), "error: .*t10k-images.* not an IDX file"),
    ],
)
def test_bad_data_stops_it_before_training(lenet, tmp_path, capsys, damage, message):
    write_mnist(tmp_path, gzipped=True)
    damage(tmp_path / "t10k-images-idx3-ubyte.gz")
    with pytest.raises(SystemExit, match=message):
        lenet("--data", tmp_path)
    assert "epoch" not in capsys.readouterr().err


def test_bad_options_are_explained(lenet, capsys):
    with pytest.raises(SystemExit, match=r"error: .*abacus"):
        lenet("--device", "abacus")
    with pytest.raises(SystemExit, match="2"):
        lenet("--epochs", 0)
    assert "--epochs must be at least 1" in capsys.readouterr().err
