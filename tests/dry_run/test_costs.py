"""What a dry run says that a step takes, against PyTorch's counter and against a real run."""

import pytest

from benchmarks import dry_run_costs
from benchmarks.cases import LENET, Case
from typedtensor._backend import cpu

_IMAGES = {"shape": (3, 32, 32)}
CASES = [
    LENET,
    Case("ResNet", "classify", 8, {"model": "resnet", "widths": (8, 8, 16, 16), **_IMAGES}),
    Case("MobileNet", "classify", 2, {"model": "mobilenet_v2", **_IMAGES}),
    Case("inference", "infer", 8, {"model": "lenet", "shape": (1, 28, 28)}),
    Case("GPT", "language", 4, {"length": 32, "layers": 2, "width": 32}),
    Case("LSTM", "sequence", 16, {"length": 10, "width": 8}),
    Case("DCGAN", "adversarial", 2, {}),
]


@pytest.fixture(scope="module")
def steps():
    return [dry_run_costs.foretold(case) for case in CASES]


def test_flops_are_those_of_pytorchs_counter(steps):
    assert [step.flops for step in steps] == dry_run_costs.counted_by_pytorch(CASES)


@pytest.mark.skipif(not cpu.IS_COMPILED, reason="it tells the memory of the compiled kernels")
def test_memory_is_within_a_quarter_of_the_measured_peak(steps):
    measured = [dry_run_costs.measured_peak(case) for case in CASES]
    assert [step.peak for step in steps] == pytest.approx(measured, rel=0.25)


def test_each_layer_has_its_share(command):
    result = command("""
        model = nn.Sequential(nn.Linear(10, 20), nn.Sequential(nn.ReLU(), nn.Linear(20, 5))).cuda()
        optimizer = optim.Adam(model.parameters())
        for x, in DataLoader(TensorDataset(tt.randn(100, 10)), 8):
            with tt.no_grad():
                model(tt.randn(1000, 10).cuda())  # no part of the step
            optimizer.zero_grad()
            model(x.cuda()).sum().backward()
            optimizer.step()
        """)
    rows = [line.split()[-4:-2] for line in result.text.splitlines() if "Float32" in line]
    first, last = 2 * 2 * 8 * 10 * 20, 3 * 2 * 8 * 20 * 5  # the input needs no gradient
    expected = [(325, first + last), (220, first), (105, last), (0, 0), (105, last)]
    assert rows == [[f"{parameters:,}", f"{flops:,}"] for parameters, flops in expected]
    assert f"One training step: 325 parameters, {first + last:,} FLOPs" in result.text
    assert " kB on cuda:0" in result.text
