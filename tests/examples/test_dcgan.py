import runpy
from pathlib import Path

import pytest
import torch
from torch.nn.functional import softplus

import typedtensor as tt
from tests.support.checker import ROOT
from tests.support.reference import to_torch
from tests.vision.dirty import write_garments
from typedtensor.vision import read_image

QUICK = "dcgan.py --dataset-dir photos --width 2 --batch-size 4"

pytestmark = pytest.mark.filterwarnings("ignore:skipped 3 files")


@pytest.fixture(autouse=True)
def _photos(tmp_path):
    write_garments(tmp_path / "photos", ["Coat"], 9)


def in_pytorch(network):
    """The same layers, with the same weights."""
    layers = torch.nn.Sequential(*(eval(repr(layer), vars(torch.nn)) for layer in network.layers))
    layers.load_state_dict({k: to_torch(v) for k, v in network.layers.state_dict().items()})
    return layers


def test_its_steps_have_pytorchs_losses():
    gan = runpy.run_path(str(ROOT / "examples/dcgan.py"))["Gan"](4, tt.device("cpu"))
    draw, judge = in_pytorch(gan.generator), in_pytorch(gan.discriminator)
    drawing, judging = (torch.optim.Adam(n.parameters(), 2e-4, (0.5, 0.999)) for n in (draw, judge))
    real = tt.rand(4, 3, 64, 64) * 2 - 1

    def descend(optimizer, loss):
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss.item()

    for seed in range(3):
        tt.manual_seed(seed)
        fake = draw(to_torch(tt.randn(4, 100, 1, 1)))
        errors = softplus(-judge(to_torch(real))) + softplus(judge(fake.detach()))
        expected = descend(judging, errors.mean()), descend(drawing, softplus(-judge(fake)).mean())
        tt.manual_seed(seed)
        assert gan.step(real) == pytest.approx(expected, rel=1e-3)


def test_it_writes_a_grid_each_epoch_and_the_generator(example, device):
    with pytest.warns(UserWarning, match="half.jpg is damaged"):
        assert "training on 9 images" in example(f"{QUICK} --epochs 2 --device", device)
    first, second = (read_image(f"dcgan/epoch-00{epoch}.png") for epoch in (1, 2))
    assert first.shape == second.shape == (3, 8 * 66 + 2, 8 * 66 + 2)
    assert not tt.equal(first, second)
    assert tt.load("dcgan/generator.safetensors")["layers.0.weight"].shape == (100, 16, 4, 4)


def test_an_interrupted_run_keeps_its_epochs_from_the_next(example, refusal, interrupt):
    example(f"{QUICK} --epochs 1 --output-dir whole")
    interrupt(7, tt.optim.Adam)
    assert "interrupted" in refusal(QUICK)
    assert "pass another --output-dir" in refusal(f"{QUICK} --seed 1")
    whole, cut = ({p.name: p.read_bytes() for p in Path(n).iterdir()} for n in ("whole", "dcgan"))
    assert whole == cut


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--dataset-dir typo", "found no folder typo"),
        ("--dataset-dir empty", "found no image in empty"),
        ("--dataset-dir .", "must be outside --dataset-dir"),
        ("--width 0", "must be at least 1"),
        ("--device abacus", "abacus"),
    ],
)
def test_training_that_cannot_work_is_explained(refusal, options, message):
    Path("empty").mkdir()
    assert message in refusal(f"{QUICK} {options}")
    assert not Path("dcgan").exists()
