"""A wrapped model is checked exactly as the model is."""

import re

import pytest

from tests.support.checker import PRELUDE, ROOT, run_mypy

EXAMPLE = ROOT / "examples" / "data_parallel.py"

MODELS = """
from typing import TypeVar
from typedtensor.distributed import DistributedDataParallel

B = TypeVar("B", bound=int)

class Net(nn.Module):
    def forward(
        self, x: Tensor[tt.Float32, Shape[B, L[4]]], *, scale: float = 1
    ) -> Tensor[tt.Float32, Shape[B, L[2]]]:
        raise NotImplementedError

def use(
    good: Tensor[tt.Float32, Shape[L[3], L[4]]],
    wide: Tensor[tt.Float32, Shape[L[3], L[5]]],
    whole: Tensor[tt.Int64, Shape[L[3], L[4]]],
) -> None:
    net = wrap(Net())
    layer = wrap(nn.Linear(4, 2))
    chain = wrap(nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 2)))
    as_module: nn.Module = net
    as_layer: nn.Layer[Tensor[tt.Float32, Shape[L[3], L[4]]], Tensor] = net
    reveal_type(net(good, scale=2))
    reveal_type(net.eval().forward(good))
    reveal_type(layer(good))
    reveal_type(chain(good))
    reveal_type(inner(net))
    net(wide)
    net(whole)
    net(good, scael=2)
    layer(wide)
    chain(wide)
"""


@pytest.mark.parametrize("plugin", [True, False])
def test_mypy_says_of_the_wrapper_what_it_says_of_the_model(tmp_path, plugin):
    for name, wrap, inner in [
        ("bare", "", r"\1"),
        ("wrapped", "DistributedDataParallel", r"\1.module"),
    ]:
        text = re.sub(r"inner\((\w+)\)", inner, MODELS.replace("wrap", wrap))
        (tmp_path / f"{name}.py").write_text(PRELUDE + text)
    files = [tmp_path / "bare.py", tmp_path / "wrapped.py", *[EXAMPLE] * plugin]
    messages = run_mypy(tmp_path, *files, plugin=plugin)
    bare, wrapped = (
        [
            (each.line, each.severity, each.text.replace(f"{name}.", ""))
            for each in messages
            if each.file == f"{name}.py"
        ]
        for name in ("bare", "wrapped")
    )
    assert wrapped == bare
    assert sum(severity == "error" for _, severity, _ in bare) == (5 if plugin else 3)
    assert "Shape[Literal[3], Literal[2]]" in bare[0][2]
    assert not [each for each in messages if each.file == EXAMPLE.name]
    assert not re.search(r"\b(cast|Any|ignore)\b", EXAMPLE.read_text())
